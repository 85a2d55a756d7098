# No production releases while PagerDuty has an open incident of high urgency. Add &service_ids[]=ID
# to ask about some services only. With no fresh answer the gate is closed. Rollbacks pass.
#
# The Secret pagerduty needs the key authorization, holding "Token token=" and a read-only API key.
apiVersion: tidegate.io/v1alpha1
kind: HttpCheck
metadata:
  name: pagerduty
  namespace: platform-policies
spec:
  # Without date_range, PagerDuty leaves out incidents that are over a month old.
  url: https://api.pagerduty.com/incidents?statuses[]=triggered&statuses[]=acknowledged&urgencies[]=high&date_range=all
  secretRef: {name: pagerduty}
  interval: 30s
  expression: size(body.incidents) == 0
  # Every user of the cluster can read this value, so it has numbers and no titles.
  valueExpression: body.incidents.map(incident, incident.incident_number)
---
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: pagerduty
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  expression: checks.pagerduty.passed
  message: PagerDuty must show no open incident
