# No production releases while a Statuspage shows a major or critical incident. Put in the host of
# your page, or of a provider's. With no fresh answer the gate is closed. Rollbacks pass.
apiVersion: tidegate.io/v1alpha1
kind: HttpCheck
metadata:
  name: statuspage
  namespace: platform-policies
spec:
  url: https://status.example.com/api/v2/incidents/unresolved.json
  interval: 1m
  expression: body.incidents.all(incident, incident.impact in ['none', 'minor'])
  valueExpression: body.incidents.map(incident, incident.name)
---
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: statuspage
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  expression: checks.statuspage.passed
  message: The status page must show no major incident
