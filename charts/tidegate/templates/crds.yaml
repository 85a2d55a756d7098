{{- include "tidegate.fillValues" . }}
{{- /* They are templates because Helm never upgrades the files in a crds folder. */}}
{{- range include "tidegate.gather" (list . "crds") | fromJsonArray }}
---
{{ toYaml . }}
{{- end }}
