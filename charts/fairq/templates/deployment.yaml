apiVersion: apps/v1
kind: Deployment
metadata:
  name: fairq
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fairq.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "fairq.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "fairq.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- include "fairq.strings" . | trim | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: fairq
      priorityClassName: {{ .Values.priorityClassName | default "fairq" | quote }}
      enableServiceLinks: false
      {{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
      securityContext: {{- mergeOverwrite $restricted (.Values.podSecurityContext | default dict) | toYaml | nindent 8 }}
      containers:
        - name: fairq
          image: {{ include "fairq.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            {{- $host := .Values.listen.host }}
            - {{ printf "--listen=%s:%d" (contains ":" $host | ternary (printf "[%s]" $host) $host) (int .Values.listen.port) | quote }}
            - {{ print "--lease-namespace=" .Release.Namespace | quote }}
            - --lease-name=fairq
            - {{ print "--scheduler-name=" .Values.scheduler.name | quote }}
            {{- with .Values.scheduler.nodeSelector }}
            - {{ print "--node-selector=" . | quote }}
            {{- end }}
            - {{ print "--pool-label=" .Values.scheduler.poolLabel | quote }}
            - --preemption={{ include "fairq.preemption" . }}
            - --packing={{ .Values.scheduler.packing }}
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
          ports:
            - {name: http, containerPort: {{ .Values.listen.port }}}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- with .Values.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      nodeSelector: {{- include "fairq.strings" (merge (dict "kubernetes.io/os" "linux") (.Values.nodeSelector | default dict)) | trim | nindent 8 }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- else }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "fairq.selector" . | nindent 20 }}
      {{- end }}
      {{- range $field := list "imagePullSecrets" "tolerations" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: fairq
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "fairq.labels" . | nindent 4 }}
spec:
  # Headless: each replica is scraped on its own, and only the leader has the queue series.
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "fairq.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.listen.port }}, targetPort: http}
