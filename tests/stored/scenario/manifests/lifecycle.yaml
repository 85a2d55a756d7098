apiVersion: metrics.keptn.sh/v1
kind: KeptnMetricsProvider
metadata: {name: prometheus}
spec: {type: prometheus, targetServer: "http://127.0.0.1:9873"}
---
apiVersion: metrics.keptn.sh/v1
kind: KeptnMetric
metadata: {name: latency}
spec: {provider: {name: prometheus}, query: vector(0.2), fetchIntervalSeconds: 3600}
---
apiVersion: lifecycle.keptn.sh/v1
kind: KeptnEvaluationDefinition
metadata: {name: fast}
spec:
  objectives: [{keptnMetricRef: {name: latency}, evaluationTarget: "<0.5"}]
---
apiVersion: lifecycle.keptn.sh/v1
kind: KeptnTaskDefinition
metadata: {name: warm-cache}
spec:
  ttlSecondsAfterFinished: 86400
  deno:
    inline: {code: console.log("warm")}
    parameters: {map: {size: large}}
---
apiVersion: lifecycle.keptn.sh/v1
kind: KeptnAppContext
metadata: {name: search}
spec:
  postDeploymentTasks: [warm-cache]
  metadata: {commit: 4f2a9c1}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: search}
spec:
  selector: {matchLabels: {app: search}}
  template:
    metadata:
      labels: {app: search}
      # With no version, the lifecycle derives one from a hash of the containers.
      annotations:
        keptn.sh/workload: search
        keptn.sh/pre-deployment-tasks: warm-cache
        keptn.sh/post-deployment-evaluations: fast
    spec:
      containers: [{name: app, image: "registry.example.com/search:2.0.0"}]
---
# Its app is still being gathered, so its pod stays gated.
apiVersion: apps/v1
kind: Deployment
metadata: {name: indexer}
spec:
  progressDeadlineSeconds: 86400
  selector: {matchLabels: {app: indexer}}
  template:
    metadata:
      labels: {app: indexer}
      annotations: {keptn.sh/app: index, keptn.sh/workload: indexer, keptn.sh/version: 1.0.0}
    spec:
      containers: [{name: app, image: "registry.example.com/indexer:1.0.0"}]
