# Production names images by digest, so a tag that is pushed again changes nothing that runs.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: image-digests
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  match: {}
  variables:
    - name: offenders
      expression: release.images.filter(image, !image.matches('@sha256:[0-9a-f]{64}$'))
  expression: variables.offenders.size() == 0
  message: Production images need a digest
  messageExpression: "'Add a digest to ' + variables.offenders.join(', ')"
