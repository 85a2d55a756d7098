apiVersion: kardinal.io/v1alpha1
kind: MetricCheck
metadata: {name: error-rate}
spec:
  prometheusURL: http://127.0.0.1:9873
  query: vector(0.002)
  threshold: {operator: lt, value: 0.01}
  interval: 1h
---
apiVersion: kardinal.io/v1alpha1
kind: ChangeWindow
metadata: {name: every-day}
spec:
  type: recurring
  schedule: {timezone: Europe/Berlin, allowedDays: [Mon, Tue, Wed, Thu, Fri, Sat, Sun]}
---
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: error-rate
  annotations: {kardinal.io/applies-to: "prod,live"}
spec:
  variables: [{name: check, expression: "metrics['error-rate']"}]
  expression: variables.check.result == 'Pass' && changewindow.isAllowed('every-day')
  messageExpression: "'The error rate is ' + variables.check.value"
  timezone: Europe/Berlin
  rollbacks: judge
  overridable: false
---
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata: {name: soak, labels: {kardinal.io/applies-to: prod}}
spec:
  expression: upstream.staging.soakMinutes >= 600
  message: Needs ten hours in staging
---
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata: {name: no-latest, labels: {kardinal.io/applies-to: prod}}
spec:
  match: {kinds: [Deployment, Pod]}
  expression: release.images.all(image, !image.endsWith(':latest'))
  message: Pin the image
