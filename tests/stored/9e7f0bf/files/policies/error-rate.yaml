# No production releases during an incident. Point the MetricCheck at your Prometheus and your
# metric. With no fresh answer the gate is closed. Rollbacks pass.
apiVersion: kardinal.io/v1alpha1
kind: MetricCheck
metadata:
  name: error-rate
  namespace: platform-policies
spec:
  prometheusURL: http://prometheus-operated.monitoring.svc:9090
  query: |
    (sum(rate(http_requests_total{code=~"5.."}[5m])) or vector(0))
      / sum(rate(http_requests_total[5m]))
  threshold: {operator: lt, value: 0.01}
  interval: 30s
---
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: error-rate
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  expression: metrics['error-rate'].result == 'Pass'
  message: The error rate is not known to be under 1%
