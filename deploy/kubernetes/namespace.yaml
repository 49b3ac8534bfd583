apiVersion: v1
kind: Namespace
metadata:
  name: towline
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Only pods of this namespace reach each other. Add a policy for your Prometheus.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: towline
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {}}]
