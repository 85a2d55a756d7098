# No image floats: each has a digest, or a tag other than latest.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: pinned-images
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
spec:
  match: {}
  variables:
    - name: offenders
      expression: |
        release.containers.map(c, c.image).filter(image,
          !image.contains('@') && (!image.matches(':[^/]+$') || image.endsWith(':latest')))
  expression: variables.offenders.size() == 0
  message: Images need a digest, or a tag other than latest
  messageExpression: "'Pin a version of ' + variables.offenders.join(', ')"
