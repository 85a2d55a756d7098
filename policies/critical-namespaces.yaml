# The production namespaces that are labelled risk: high take releases only from Monday to Thursday.
# The others are not affected. Rollbacks, scaling and restarts pass.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: critical-namespaces
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  namespaceSelector:
    matchLabels: {risk: high}
  expression: schedule.dayOfWeek in ['Monday', 'Tuesday', 'Wednesday', 'Thursday']
  message: Critical namespaces take releases from Monday to Thursday
