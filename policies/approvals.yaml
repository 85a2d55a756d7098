# A release to production needs the approval of someone other than its releaser. Raise `people` for
# more. A rollback still passes.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: approvals
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  variables:
    - name: people
      expression: "1"
  expression: size(release.approvals) >= variables.people
  message: A release to production needs a second person
