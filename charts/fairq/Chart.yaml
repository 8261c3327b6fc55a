apiVersion: v2
name: fairq
description: A Kubernetes scheduler for clusters that teams share
type: application
version: 0.1.0
appVersion: 0.1.0
# ValidatingAdmissionPolicy is stable from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [scheduler, queues, fair-share, gang-scheduling, batch]
