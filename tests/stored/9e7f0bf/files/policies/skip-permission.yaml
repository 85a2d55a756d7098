# A Bundle may not skip an environment that an org gate guards, unless a gate like this one
# permits it. This one never blocks a release.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: skip-permission
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: staging
    kardinal.io/type: skip-permission
spec:
  skipPermission: true
  expression: "'release-managers' in release.groups"
  message: Only the group release-managers may skip staging
