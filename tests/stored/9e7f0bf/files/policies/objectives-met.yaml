# No production releases while an objective is missed. It needs the lifecycle module, and a
# KeptnMetricsProvider called prometheus in platform-policies. Add an objective for each KeptnMetric
# that matters to you. With no fresh value the gate is closed. Rollbacks pass.
apiVersion: metrics.keptn.sh/v1
kind: KeptnMetric
metadata:
  name: latency
  namespace: platform-policies
spec:
  provider: {name: prometheus}
  query: histogram_quantile(0.95, sum by (le) (rate(http_request_duration_seconds_bucket[5m])))
  fetchIntervalSeconds: 30
---
apiVersion: lifecycle.keptn.sh/v1
kind: KeptnEvaluationDefinition
metadata:
  name: release-readiness
  namespace: platform-policies
spec:
  objectives:
    - keptnMetricRef: {name: latency}
      evaluationTarget: "<0.5"
---
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: objectives-met
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  expression: evaluations['release-readiness'].passed
  messageExpression: >-
    'Objectives are not met: ' + evaluations['release-readiness'].failures.join('; ')
