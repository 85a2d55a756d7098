# No production releases when little is left of the error budget. The query gives the share that
# remains of 30 days at 99.9%. Point it at your Prometheus and your metric.
apiVersion: kardinal.io/v1alpha1
kind: MetricCheck
metadata:
  name: error-budget
  namespace: platform-policies
spec:
  prometheusURL: http://prometheus-operated.monitoring.svc:9090
  query: |
    1 - (sum(increase(http_requests_total{code=~"5.."}[30d])) or vector(0))
      / sum(increase(http_requests_total[30d])) / (1 - 0.999)
  threshold: {operator: gt, value: 0.1}
  interval: 5m
---
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: error-budget
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  variables:
    - name: budget
      expression: metrics['error-budget']
  expression: variables.budget.result == 'Pass'
  message: The error budget is not known
  messageExpression: |
    'Only %.0f%% of the error budget is left'.format([
      math.greatest(double(variables.budget.value), 0.0) * 100.0])
