{{/* A Deployment, up to its containers. Takes (list $ COMPONENT). */}}
{{- define "tidegate.deployment" -}}
{{- $component := last . }}
{{- $labels := include "tidegate.podLabels" $component }}
{{- with first . -}}
apiVersion: apps/v1
kind: Deployment
{{ include "tidegate.metadata" (list (print "tidegate-" $component) .Release.Namespace) }}
spec:
  replicas: {{ (get .Values $component).replicas | default 1 }}
  selector:
    matchLabels: {{ $labels }}
  strategy:
    {{- if eq $component "agent" }}
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  template:
    metadata:
      labels: {{ $labels }}
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: tidegate-{{ $component }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      {{- range $key, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" }}
      {{- with $value }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ $labels }}
          matchLabelKeys: [pod-template-hash]
        {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
{{- end }}
{{- end }}

{{/* A container, ending in its first arguments. Takes (list $ COMMAND ADMIN_PORT). */}}
{{- define "tidegate.container" -}}
{{- $command := index . 1 }}
{{- $port := index . 2 }}
{{- with (first .).Values -}}
name: {{ $command }}
image: {{ quote .image }}
{{- with (get . $command).resources }}
resources: {{ toJson . }}
{{- end }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
readinessProbe:
  httpGet: {path: /readyz, port: {{ $port }}}
  periodSeconds: 3
  timeoutSeconds: 3
  failureThreshold: 2
livenessProbe:
  httpGet: {path: /healthz, port: {{ $port }}}
  periodSeconds: 10
  timeoutSeconds: 3
  failureThreshold: 6
ports:
  - {name: admin-{{ $port }}, containerPort: {{ $port }}}
  {{- if eq $command "webhook" }}
  - {name: https, containerPort: 8443}
  {{- end }}
{{- $listens := and (eq $command "controller") (or (has "promotion" .modules) (has "apps" .modules)) }}
{{- if or $listens .proxy.url .proxy.secretName }}
env:
  {{- if $listens }}
  - {name: TIDEGATE_HTTP_LISTEN, value: "0.0.0.0:8083"}
  - name: TIDEGATE_BUNDLE_API_TOKEN
    valueFrom:
      secretKeyRef: {name: tidegate-controller, key: bundle-api-token, optional: true}
  - name: TIDEGATE_SCM_WEBHOOK_SECRET
    valueFrom:
      secretKeyRef: {name: tidegate-controller, key: scm-webhook-secret, optional: true}
  {{- end }}
  {{- if or .proxy.url .proxy.secretName }}
  {{- if and .proxy.url .proxy.secretName }}{{ fail "proxy.secretName: cannot be used with proxy.url" }}{{ end }}
  - name: HTTPS_PROXY
    {{- if .proxy.url }}
    value: {{ quote .proxy.url }}
    {{- else }}
    valueFrom:
      secretKeyRef: {name: {{ quote .proxy.secretName }}, key: url}
    {{- end }}
  - name: NO_PROXY
    value: {{ prepend .proxy.noProxy "$(KUBERNETES_SERVICE_HOST),localhost,127.0.0.1,.svc,.cluster.local" | join "," | quote }}
  {{- end }}
{{- end }}
args:
  - {{ $command }}
  - --admin-listen=0.0.0.0:{{ $port }}
  - --log-level={{ .logLevel }}
  {{ include "tidegate.flag" (list "otlp-endpoint" .otlpEndpoint) }}
{{- end }}
{{- end }}

{{/* The flags with which the evaluator and the controller come to the same decisions. */}}
{{- define "tidegate.settings" -}}
{{- $controller := printf "system:serviceaccount:%s:tidegate-controller" .Release.Namespace }}
{{- $reserved := include "tidegate.reservedNamespaces" . }}
{{- with .Values }}
{{- $kinds := list }}
{{- range .extraKinds }}
  {{- $kinds = append $kinds (list .kind .group | compact | join ".") }}
{{- end -}}
{{ include "tidegate.flag" (list "enable" (join "," .modules)) }}
{{ include "tidegate.flag" (list "controller-user" $controller) }}
{{ include "tidegate.flag" (list "policy-namespaces" (join "," .policyNamespaces)) }}
{{ include "tidegate.flag" (list "shared-namespace" .lifecycle.sharedNamespace) }}
{{ include "tidegate.flag" (list "default-environment" .defaultEnvironment) }}
{{ include "tidegate.flag" (list "max-mode" .maxMode) }}
{{ include "tidegate.flag" (list "max-override" .maxOverride) }}
{{ include "tidegate.flag" (list "max-staleness" .maxStaleness) }}
{{ include "tidegate.flag" (list "soak-retention" .soakRetention) }}
{{ include "tidegate.flag" (list "restart-annotations" (join "," .restartAnnotations)) }}
{{ include "tidegate.flag" (list "tool-users" (join "," .toolUsers)) }}
{{ include "tidegate.flag" (list "extra-kinds" (join "," $kinds)) }}
{{ include "tidegate.flag" (list "reserved-namespaces" $reserved) }}
{{ include "tidegate.flag" (list "exempt-namespaces" (join "," (prepend .exemptNamespaces $.Release.Namespace))) }}
- {{ join "," .record.annotations | printf "--record-annotations=%s" | quote }}
- {{ concat .exemptUsers .extraExemptUsers | join "," | printf "--exempt-users=%s" | quote }}
{{- range $index, $upstream := .upstreams }}
{{ include "tidegate.flag" (list "upstream" (printf "%s=/etc/tidegate/upstreams/%d/kubeconfig" .environment $index)) }}
{{- end }}
{{- if .registries.secretName }}
- --registry-config=/etc/tidegate/registry-config/.dockerconfigjson
{{- end }}
{{- if .registries.caConfigMap }}
- --registry-ca=/etc/tidegate/registry-ca/ca.crt
{{- end }}
{{- end }}
{{- end }}

{{- define "tidegate.settingsMounts" -}}
{{- range $index, $upstream := .upstreams }}
- {name: upstream-{{ $index }}, mountPath: /etc/tidegate/upstreams/{{ $index }}, readOnly: true}
{{- end }}
{{- if .registries.secretName }}
- {name: registry-config, mountPath: /etc/tidegate/registry-config, readOnly: true}
{{- end }}
{{- if .registries.caConfigMap }}
- {name: registry-ca, mountPath: /etc/tidegate/registry-ca, readOnly: true}
{{- end }}
{{- end }}

{{- define "tidegate.settingsVolumes" -}}
{{- range $index, $upstream := .upstreams }}
- name: upstream-{{ $index }}
  secret: {secretName: {{ quote .secretName }}, defaultMode: 292}
{{- end }}
{{- with .registries.secretName }}
- name: registry-config
  secret: {secretName: {{ quote . }}, defaultMode: 292, optional: true}
{{- end }}
{{- with .registries.caConfigMap }}
- name: registry-ca
  configMap: {name: {{ quote . }}, optional: true}
{{- end }}
{{- end }}
