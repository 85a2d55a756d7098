apiVersion: apps/v1
kind: Deployment
metadata: {name: ledger}
spec:
  selector: {matchLabels: {app: ledger}}
  template:
    metadata:
      labels: {app: ledger}
      # Rendering the chart again would change this, and so roll the Deployment out.
      annotations: {example.com/render: "{{ randAlphaNum 8 }}"}
    spec:
      containers:
        - name: app
          image: registry.example.com/ledger:1.0.0
          env: [{name: CLUSTER, value: "{{ .Values.cluster }}"}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: migrate, image: "registry.example.com/ledger:1.0.0"}]
