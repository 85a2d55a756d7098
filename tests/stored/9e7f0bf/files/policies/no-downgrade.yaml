# Stops an old pipeline run from undoing a newer release. A rollback to a recently healthy
# template still passes, and so do versions that cannot be compared.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: no-downgrade
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  variables:
    - name: comparable
      expression: |
        [release.version, previousBundle.version].all(v,
          v.matches(r'^v?\d+\.\d+\.\d+') && isSemver(v, true))
  expression: |
    !variables.comparable ||
    !semver(release.version, true).isLessThan(semver(previousBundle.version, true))
  message: The version is older than the one that runs
  messageExpression: release.version + ' is older than ' + previousBundle.version + ', which runs now'
