{{- include "tidegate.fillValues" . }}
{{- $namespace := .Release.Namespace }}
{{- $certificate := .Values.certificate }}

{{- $names := list }}
{{- $starts := list }}
{{- range concat .Values.exemptUsers .Values.extraExemptUsers }}
  {{- if hasSuffix "*" . }}
    {{- $starts = append $starts (trimSuffix "*" .) }}
  {{- else }}
    {{- $names = append $names . }}
  {{- end }}
{{- end }}
{{- $notExempt := printf "!(request.userInfo.username in %s) && !%s.exists(start, request.userInfo.username.startsWith(start))" (toRawJson $names) (toRawJson $starts) }}

{{- $exemptNames := list $namespace }}
{{- $exemptStarts := list }}
{{- range .Values.exemptNamespaces }}
  {{- if hasSuffix "*" . }}
    {{- $exemptStarts = append $exemptStarts (trimSuffix "*" .) }}
  {{- else }}
    {{- $exemptNames = append $exemptNames . }}
  {{- end }}
{{- end }}
{{- $reserved := include "tidegate.reservedNamespaces" . | replace "," "|" | replace "*" ".*" }}

{{- range $kind, $hooks := dict "Mutating" "mutators" "Validating" "validators" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
{{ include "tidegate.metadata" (list "tidegate") }}
  annotations:
    admissions.enforcer/disabled: "true"
    {{- if $certificate.certManager }}
    cert-manager.io/inject-ca-from: {{ $namespace }}/tidegate-webhook
    {{- end }}
webhooks:
  {{- range include "tidegate.gather" (list $ $hooks) | fromJsonArray }}
  - name: {{ .name }}
    admissionReviewVersions: [v1]
    sideEffects: {{ eq $kind "Mutating" | ternary "None" "NoneOnDryRun" }}
    {{- if eq $kind "Mutating" }}
    failurePolicy: Ignore
    timeoutSeconds: 5
    reinvocationPolicy: IfNeeded
    {{- else if .failsOpen }}
    failurePolicy: Ignore
    timeoutSeconds: 5
    {{- else }}
    failurePolicy: Fail
    timeoutSeconds: 10
    {{- end }}
    clientConfig:
      service: {namespace: {{ quote $namespace }}, name: tidegate-webhook, path: {{ .path }}, port: 443}
      {{- if not $certificate.certManager }}
      caBundle: {{ b64enc $certificate.caBundle }}
      {{- end }}
    {{- if .skipsExemptNamespaces }}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ toJson $exemptNames }}
    {{- end }}
    matchConditions:
      {{- if .skipsExemptUsers }}
      - name: not-an-exempt-user
        expression: {{ toRawJson $notExempt }}
      {{- end }}
      {{- range .matchConditions }}
      - {{ toRawJson . }}
      {{- end }}
      {{- if and .skipsExemptNamespaces $exemptStarts }}
      - name: not-an-exempt-namespace
        expression: {{ printf "!%s.exists(start, has(request.namespace) && request.namespace.startsWith(start))" (toRawJson $exemptStarts) | toRawJson }}
      {{- end }}
      {{- if .takesReservedNames }}
      - name: a-reserved-name
        expression: {{ printf "object.metadata.name.matches('^(%s)$')" $reserved | toRawJson }}
      {{- end }}
    rules:
      {{- toYaml .rules | nindent 6 }}
      {{- if .takesExtraKinds }}
      {{- range $.Values.extraKinds }}
      - apiGroups: [{{ .group | default "" | quote }}]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [{{ quote .resource }}]
        scope: "*"
      {{- end }}
      {{- end }}
  {{- end }}
{{- end }}
