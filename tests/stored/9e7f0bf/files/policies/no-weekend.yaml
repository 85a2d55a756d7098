# No production releases at weekends. Set timezone to where the on-call engineers are.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: no-weekend
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  timezone: UTC
  expression: '!schedule.isWeekend'
  message: No production deploys at weekends
