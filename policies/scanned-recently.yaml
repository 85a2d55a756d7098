# Each image has a vulnerability scan of the last week, from `cosign attest --type vuln`. It is a
# release gate, so an old scan stops no scaling or rollback. It needs the ImageTrust in signed-by-ci.yaml.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: scanned-recently
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  variables:
    - name: offenders
      expression: |
        release.images.filter(i, !image(i)
          .attestations('ci', 'https://cosign.sigstore.dev/attestation/vuln/v1')
          .exists(scan, now - timestamp(scan.metadata.scanFinishedOn) <= duration('168h')))
  expression: variables.offenders.size() == 0
  message: Production images need a scan of the last week
  messageExpression: "'Not scanned within a week: ' + variables.offenders.join(', ')"
