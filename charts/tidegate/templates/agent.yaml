{{- include "tidegate.fillValues" . }}
{{- if has "fleet" .Values.modules }}
{{- if .Values.fleet.localAgent }}
apiVersion: v1
kind: ServiceAccount
{{ include "tidegate.metadata" (list "tidegate-agent" .Release.Namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "tidegate.metadata" (list (print "tidegate-agent-" .Release.Namespace)) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, name: tidegate-agent, namespace: {{ quote .Release.Namespace }}}
---
{{ include "tidegate.deployment" (list . "agent") }}
      containers:
        - {{- include "tidegate.container" (list . "agent" 9090) | nindent 10 }}
            - --local
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: scratch
          emptyDir: {}
{{- end }}
{{- end }}
