{{- include "tidegate.fillValues" . }}
{{ include "tidegate.deployment" (list . "webhook") }}
      automountServiceAccountToken: false
      containers:
        - {{- include "tidegate.container" (list . "webhook" 9090) | nindent 10 }}
            - --listen=0.0.0.0:8443
            - --tls-dir=/etc/tidegate/tls
            - --evaluator=unix:/run/tidegate/evaluator.sock
            {{- if .Values.webhookAccess.clientCaConfigMap }}
            - --client-ca=/etc/tidegate/client-ca/ca.crt
            {{- end }}
          volumeMounts:
            - {name: socket, mountPath: /run/tidegate}
            - {name: tls, mountPath: /etc/tidegate/tls, readOnly: true}
            {{- if .Values.webhookAccess.clientCaConfigMap }}
            - {name: client-ca, mountPath: /etc/tidegate/client-ca, readOnly: true}
            {{- end }}
        - {{- include "tidegate.container" (list . "evaluator" 9091) | nindent 10 }}
            - --listen=unix:/run/tidegate/evaluator.sock
            {{ include "tidegate.flag" (list "allowed-hosts" (join "," .Values.allowedHosts)) }}
            {{- include "tidegate.settings" . | nindent 12 }}
          volumeMounts:
            - {name: socket, mountPath: /run/tidegate}
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            {{- include "tidegate.settingsMounts" .Values | nindent 12 }}
      volumes:
        - name: socket
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        - name: tls
          secret: {secretName: {{ quote .Values.certificate.secretName }}, defaultMode: 292}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token, expirationSeconds: 3607}
              - configMap:
                  name: kube-root-ca.crt
                  items: [{key: ca.crt, path: ca.crt}]
              - downwardAPI:
                  items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]
        {{- with .Values.webhookAccess.clientCaConfigMap }}
        - name: client-ca
          configMap: {name: {{ quote . }}}
        {{- end }}
        {{- include "tidegate.settingsVolumes" .Values | nindent 8 }}
---
apiVersion: v1
kind: Service
{{ include "tidegate.metadata" (list "tidegate-webhook" .Release.Namespace) }}
spec:
  selector: {{ include "tidegate.podLabels" "webhook" }}
  ports: [{name: https, port: 443, targetPort: https}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "tidegate.metadata" (list "tidegate-webhook" .Release.Namespace) }}
spec:
  selector:
    matchLabels: {{ include "tidegate.podLabels" "webhook" }}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
