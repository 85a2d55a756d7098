# A production release names, in the annotation example.com/change, a ServiceNow change request that
# is approved, in the state Implement and inside its planned times. Put in your instance's host.
# With no fresh answer the gate is closed. Rollbacks pass.
#
# The Secret servicenow needs the keys username and password, of a user who can read change_request.
apiVersion: tidegate.io/v1alpha1
kind: HttpCheck
metadata:
  name: servicenow
  namespace: platform-policies
spec:
  url: https://servicenow.example.com/api/now/table/change_request?sysparm_query=state%3D-1%5Eapproval%3Dapproved&sysparm_fields=number,state,approval,start_date,end_date&sysparm_limit=250
  secretRef: {name: servicenow}
  interval: 1m
  expression: has(body.result)
  # The query's conditions are repeated, so that a mistake in it opens nothing. Times come in UTC.
  valueExpression: |
    body.result.filter(change, change.state == '-1' && change.approval == 'approved'
      && change.start_date != '' && change.end_date != ''
      && timestamp(change.start_date.replace(' ', 'T') + 'Z') <= now
      && now < timestamp(change.end_date.replace(' ', 'T') + 'Z')
    ).map(change, change.number)
---
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: servicenow
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  expression: |
    checks.servicenow.passed
      && object.metadata.?annotations[?'example.com/change'].orValue('') in checks.servicenow.value
  message: The annotation example.com/change must name a change request that may be implemented now
