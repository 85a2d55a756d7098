{{- include "tidegate.fillValues" . }}
{{ include "tidegate.deployment" (list . "controller") }}
      containers:
        - {{- include "tidegate.container" (list . "controller" 9090) | nindent 10 }}
            {{ include "tidegate.flag" (list "allowed-hosts" (join "," .Values.allowedHosts)) }}
            {{ include "tidegate.flag" (list "record-retention" .Values.record.retention) }}
            {{ include "tidegate.flag" (list "record-receivers" (toJson .Values.record.receivers)) }}
            {{- if has "staging" .Values.modules }}
            {{ include "tidegate.flag" (list "wait-image" .Values.staging.waitImage) }}
            {{ include "tidegate.flag" (list "build-agent-image" .Values.staging.buildAgentImage) }}
            {{ include "tidegate.flag" (list "kaniko-image" .Values.staging.kanikoImage) }}
            {{- end }}
            {{- if has "lifecycle" .Values.modules }}
            {{ include "tidegate.flag" (list "deno-image" .Values.lifecycle.denoImage) }}
            {{ include "tidegate.flag" (list "python-image" .Values.lifecycle.pythonImage) }}
            {{ include "tidegate.flag" (list "promotion-tasks" (toString .Values.lifecycle.promotionTasks)) }}
            {{- end }}
            {{- if has "fleet" .Values.modules }}
            {{ include "tidegate.flag" (list "api-server-url" .Values.fleet.apiServerUrl) }}
            {{ include "tidegate.flag" (list "api-server-ca" .Values.fleet.apiServerCa) }}
            {{ include "tidegate.flag" (list "agent-image" .Values.image) }}
            {{- end }}
            {{- include "tidegate.settings" . | nindent 12 }}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
            {{- include "tidegate.settingsMounts" .Values | nindent 12 }}
      volumes:
        - name: scratch
          emptyDir: {}
        {{- include "tidegate.settingsVolumes" .Values | nindent 8 }}
{{- if or (has "promotion" .Values.modules) (has "apps" .Values.modules) }}
---
apiVersion: v1
kind: Service
{{ include "tidegate.metadata" (list "tidegate-controller" .Release.Namespace) }}
spec:
  selector: {{ include "tidegate.podLabels" "controller" }}
  ports: [{name: http, port: 8083, targetPort: 8083}]
{{- end }}
