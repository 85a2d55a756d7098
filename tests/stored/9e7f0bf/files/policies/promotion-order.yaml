# Each new image must have been healthy for a minute in the environment before this one, whichever
# tool deploys it. Keep the map and the list of environments in step.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: promotion-order
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
  annotations:
    kardinal.io/applies-to: staging,prod
spec:
  variables:
    - name: before
      expression: "{'staging': 'dev', 'prod': 'staging'}[environment.name]"
  expression: upstream[variables.before].soakMinutes >= 1
  message: Deploy to the previous environment first
  messageExpression: "'Deploy to ' + variables.before + ' first'"
