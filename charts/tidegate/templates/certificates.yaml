{{- include "tidegate.fillValues" . }}
{{- $certificate := .Values.certificate }}
{{- if $certificate.certManager }}
  {{- if $certificate.caBundle }}{{ fail "certificate.caBundle: needs certManager: false" }}{{ end }}
  {{- range .Files.Get "certificates.yaml" | fromYamlArray }}
    {{- $_ := set .metadata "namespace" $.Release.Namespace }}
    {{- if .spec.dnsNames }}
      {{- $_ := set .spec "dnsNames" (list (printf "tidegate-webhook.%s.svc" $.Release.Namespace)) }}
      {{- $_ := set .spec "secretName" $certificate.secretName }}
    {{- end }}
---
{{ toYaml . }}
  {{- end }}
{{- else if or (not (contains "BEGIN CERTIFICATE" $certificate.caBundle)) (contains "PRIVATE KEY" $certificate.caBundle) }}
  {{- fail "certificate.caBundle: must hold the CA's certificate in PEM, and no key, when certManager is false" }}
{{- end }}
