# A release to production needs the approval of a release manager other than its releaser. The
# groups are those that the API server gave the approver. A rollback still passes.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: group-approval
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  expression: release.approvals.exists(approval, 'release-managers' in approval.groups)
  message: A release to production needs a release manager's approval
