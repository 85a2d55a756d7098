{{- include "tidegate.fillValues" . }}
{{- $namespace := .Release.Namespace }}
{{- range $name, $rules := dict "tidegate-webhook" "evaluatorRules" "tidegate-controller" "controllerRules" }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "tidegate.metadata" (list $name $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "tidegate.metadata" (list $name) }}
rules:
{{ include "tidegate.gather" (list $ $rules) | fromJsonArray | toYaml }}
{{- range eq $name "tidegate-webhook" | ternary $.Values.extraKinds list }}
{{- if or .group (ne .resource "secrets") }}
- {apiGroups: [{{ .group | default "" | quote }}], resources: [{{ quote .resource }}], verbs: [get]}
{{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "tidegate.metadata" (list $name) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $namespace }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "tidegate.metadata" (list "tidegate-controller" $namespace) }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [tidegate-controller]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "tidegate.metadata" (list "tidegate-controller" $namespace) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tidegate-controller}
subjects:
  - {kind: ServiceAccount, name: tidegate-controller, namespace: {{ quote $namespace }}}
{{- range include "tidegate.gather" (list . "roles") | fromJsonArray }}
---
{{ toYaml . }}
{{- end }}
