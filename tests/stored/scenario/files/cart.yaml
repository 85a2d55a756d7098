apiVersion: apps/v1
kind: Deployment
metadata:
  name: cart
  labels: {app.kubernetes.io/part-of: shop}
spec:
  selector: {matchLabels: {app: cart}}
  template:
    metadata:
      labels: {app: cart}
      annotations: {example.com/scrape: "true"}
    spec:
      initContainers:
        - {name: wait, image: "busybox:1.36", command: [sh, -c, "true"]}
      containers:
        - name: app
          image: registry.example.com/cart:1.4.2
          ports: [{containerPort: 8080}]
          env:
            - {name: GREETING, value: "Grüße <&>"}
            - {name: EMPTY, value: ""}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          resources: {requests: {cpu: "0.5", memory: 128Mi}, limits: {memory: 1Gi}}
          readinessProbe: {httpGet: {path: /healthz, port: 8080}}
          securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false}
          volumeMounts: [{name: scratch, mountPath: /tmp}]
      volumes: [{name: scratch, emptyDir: {}}]
      tolerations: [{key: spot, operator: Exists}]
