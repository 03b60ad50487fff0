apiVersion: v1
kind: Namespace
metadata:
  name: ssa-migrator
  labels:
    pod-security.kubernetes.io/enforce: restricted
