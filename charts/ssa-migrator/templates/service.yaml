apiVersion: v1
kind: Service
metadata:
  {{- include "ssa-migrator.metadata" . | nindent 2 }}
spec:
  # A replica that is not ready is the one whose metrics are wanted most.
  publishNotReadyAddresses: true
  selector:
    {{- include "ssa-migrator.selectorLabels" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .Values.metrics.port }}
      targetPort: metrics
