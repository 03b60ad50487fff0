apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: app
          image: shop:1
          env: [{name: REGION, value: eu}, {name: DEBUG, value: "true"}]
          livenessProbe: {exec: {command: [/probe]}}
