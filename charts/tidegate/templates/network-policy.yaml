{{- if .Values.webhookAccess.from }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "tidegate.metadata" (list "tidegate-webhook" .Release.Namespace) }}
spec:
  podSelector:
    matchLabels: {{ include "tidegate.podLabels" "webhook" }}
  policyTypes: [Ingress]
  ingress:
    - from: {{ toJson .Values.webhookAccess.from }}
      ports: [{protocol: TCP, port: 8443}]
    - ports: [{protocol: TCP, port: 9090}, {protocol: TCP, port: 9091}]
{{- end }}
