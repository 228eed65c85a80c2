apiVersion: v2
name: rsedge
description: A Kubernetes ingress controller and edge proxy that replaces the Traefik in k3s
type: application
version: 0.1.0
appVersion: 0.1.0
# From here on, a DaemonSet can surge and kube-proxy keeps a terminating local endpoint in use.
kubeVersion: ">=1.26.0-0"
keywords: [ingress, k3s, proxy]
annotations:
  artifacthub.io/license: Apache-2.0
