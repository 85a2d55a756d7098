# Rights given to the default ServiceAccount reach every pod in its namespace. A workload has its
# own account, or mounts no token.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: own-service-account
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
spec:
  match: {}
  variables:
    - name: account
      expression: release.podSpec.?serviceAccountName.or(release.podSpec.?serviceAccount).orValue('')
  expression: |
    !(variables.account in ['', 'default']) || release.containers.size() == 0 ||
    !release.podSpec.?automountServiceAccountToken.orValue(true)
  message: 'Set serviceAccountName, or automountServiceAccountToken: false'
