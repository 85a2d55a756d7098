# A variable named like a credential takes its value from a Secret. The message names the variable
# and never its value.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: no-plaintext-secrets
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
spec:
  match: {}
  variables:
    - name: offenders
      expression: |
        release.containers.map(c, c.?env.orValue([])).flatten()
          .filter(e, e.name.matches('(?i)(^|_)(password|passwd|secret|token|(api|access|private|secret)_?key)$'))
          .filter(e, !e.?value.orValue('').matches(r'^(\$\(\w+\))?$'))
          .map(e, e.name)
  expression: variables.offenders.size() == 0
  message: Credentials belong in a Secret
  messageExpression: "'Use valueFrom.secretKeyRef for ' + variables.offenders.join(', ')"
