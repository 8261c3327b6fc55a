{{- if .Values.admissionPolicies.enabled }}
{{- $scheduler := .Values.scheduler.name }}
{{- /*
Trust is a verb of fairq's own, which only fairq and cluster administrators have. The right to
create bindings would not do: the DaemonSet controller has it, and creates what tenants tell it to.
*/}}
{{- $trusted := "authorizer.group('fairq.dev').resource('queues').check('bind').allowed()" }}
{{- /* fairq's own writes would pass, but checking them slows every binding. */}}
{{- $other := printf "request.userInfo.username != 'system:serviceaccount:%s:fairq'" .Release.Namespace }}
{{- $stamp := "['fairq.dev/bound-queue', 'fairq.dev/bound-user', 'fairq.dev/bound-application', 'fairq.dev/bound-role']" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: fairq-pods
  labels: {{- include "fairq.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        # A write to status can change annotations. The other subresources drop such changes.
        resources: [pods, pods/status]
  matchConditions:
    - name: fairq-pod-written-by-another
      expression: {{ $other }} && object.spec.schedulerName == '{{ $scheduler }}'
  variables:
    - name: trusted
      expression: {{ $trusted }}
  validations:
    - expression: >-
        {{ $stamp }}.all(key,
        oldObject == null
        ? !object.metadata.?annotations[?key].hasValue()
        : object.metadata.?annotations[?key] == oldObject.metadata.?annotations[?key])
        || variables.trusted
      reason: Forbidden
      message: only fairq may set, change or remove the annotations fairq.dev/bound-*
    - expression: oldObject != null || object.spec.?nodeName.orValue('') == '' || variables.trusted
      reason: Forbidden
      message: fairq chooses this pod's node; replace spec.nodeName with a nodeSelector on kubernetes.io/hostname
    - expression: >-
        oldObject == null
        || !object.?status.?nominatedNodeName.hasValue()
        || object.?status.?nominatedNodeName == oldObject.?status.?nominatedNodeName
        || variables.trusted
      reason: Forbidden
      message: only fairq may set this pod's status.nominatedNodeName
---
# A binding copies its annotations to the pod, and admission sees only the binding.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: fairq-bindings
  labels: {{- include "fairq.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods/binding, bindings]
  matchConditions:
    - name: made-by-another
      expression: {{ $other }}
  validations:
    - expression: >-
        !{{ $stamp }}.exists(key, object.metadata.?annotations[?key].hasValue())
        || {{ $trusted }}
      reason: Forbidden
      message: only fairq may set, change or remove the annotations fairq.dev/bound-*
    # A binding does not say whose pod it is. Where all pods are fairq's or a DaemonSet's, it need not.
    - expression: >-
        namespaceObject.metadata.?labels[?'fairq.dev/enforce'].orValue('') != 'true'
        || authorizer.group('').resource('pods').subresource('binding').check('create').allowed()
      reason: Forbidden
      message: in a namespace labelled fairq.dev/enforce, only the cluster's schedulers may bind pods
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: fairq-enforce
  labels: {{- include "fairq.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {fairq.dev/enforce: "true"}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
  matchConditions:
    # fairq cannot schedule itself.
    - name: not-fairq-itself
      expression: request.namespace != '{{ .Release.Namespace }}' || object.spec.?serviceAccountName.orValue('') != 'fairq'
    # A static pod runs whether or not its mirror is admitted; refusing the mirror only hides its size.
    - name: not-a-mirror-pod
      expression: "!('system:nodes' in request.userInfo.groups)"
  validations:
    # Anyone can write an owner reference, so the creator must be a DaemonSet controller too.
    - expression: >-
        object.spec.schedulerName == '{{ $scheduler }}'
        || (object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')
          && authorizer.group('apps').resource('daemonsets').subresource('status').check('update').allowed())
      reason: Forbidden
      message: "this namespace is labelled fairq.dev/enforce, so its pods need spec.schedulerName: {{ $scheduler }}"
{{- range list "fairq-pods" "fairq-bindings" "fairq-enforce" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}
  labels: {{- include "fairq.labels" $ | nindent 4 }}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
{{- end }}
{{- end }}
