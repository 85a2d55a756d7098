{{/* The base and the chosen modules, as {modules: [...]}. Their files are generated. */}}
{{- define "tidegate.modules" -}}
{{- $modules := list (.Files.Get "base.yaml" | fromYaml) }}
{{- range .Values.modules | uniq }}
  {{- $file := $.Files.Get (printf "modules/%s.yaml" .) }}
  {{- if not $file }}{{ fail (printf "modules: this version has no module %q" .) }}{{ end }}
  {{- $modules = append $modules (fromYaml $file) }}
{{- end }}
{{- toJson (dict "modules" $modules) }}
{{- end }}

{{/* One key of every module, joined into a JSON list. Takes (list $ KEY). */}}
{{- define "tidegate.gather" -}}
{{- $items := list }}
{{- range (include "tidegate.modules" (first .) | fromJson).modules }}
  {{- $items = concat $items (get . (last $)) }}
{{- end }}
{{- toJson $items }}
{{- end }}

{{/* Takes (list NAME NAMESPACE), or (list NAME) for a cluster-wide object. */}}
{{- define "tidegate.metadata" -}}
metadata:
  name: {{ first . }}
  {{- range rest . }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    app.kubernetes.io/name: tidegate
{{- end }}

{{/* Takes a component's name. */}}
{{- define "tidegate.podLabels" -}}
{app.kubernetes.io/name: tidegate, app.kubernetes.io/component: {{ . }}}
{{- end }}

{{/* A list item "--NAME=VALUE", unless the value is empty. Takes (list NAME VALUE). */}}
{{- define "tidegate.flag" -}}
{{- with last . }}- {{ printf "--%s=%s" (first $) . | quote }}{{ end }}
{{- end }}

{{/* Fills in the keys of .Values that were given no value. Every template starts with it. */}}
{{- define "tidegate.fillValues" -}}
{{- range $key, $fallback := .Files.Get "empty-values.yaml" | fromYaml }}
  {{- $value := index $.Values $key }}
  {{- if kindIs "invalid" $value }}
    {{- $_ := set $.Values $key $fallback }}
  {{- else if kindIs "map" $fallback }}
    {{- range $field, $default := $fallback }}
      {{- if and (kindIs "invalid" (index $value $field)) (not (kindIs "map" $default)) }}
        {{- $_ := set $value $field $default }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The Namespaces whose creator could get past gates, joined by commas. */}}
{{- define "tidegate.reservedNamespaces" -}}
{{- $tools := splitList " " "argo-rollouts cert-manager flagger-system ingress-nginx istio-system keda knative-serving kube-system kueue-system linkerd openshift-keda reloader" }}
{{- $names := concat (list .Release.Namespace) $tools .Values.exemptNamespaces .Values.policyNamespaces }}
{{- range concat .Values.exemptUsers .Values.extraExemptUsers }}
  {{- if regexMatch "^system:serviceaccount:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9*])?(:|$)" . }}
    {{- $names = append $names (index (splitList ":" .) 2) }}
  {{- end }}
{{- end }}
{{- $names | uniq | sortAlpha | join "," }}
{{- end }}
