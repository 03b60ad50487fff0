apiVersion: apps/v1
kind: Deployment
metadata:
  name: cart
  labels: {kustomize.toolkit.fluxcd.io/name: cart, kustomize.toolkit.fluxcd.io/namespace: flux-system}
spec:
  replicas: 2
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}}
    spec:
      containers:
        - name: app
          image: cart:1
          env: [{name: REGION, value: eu}, {name: TTL, value: "60"}]
