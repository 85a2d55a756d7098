# Production runs released versions only. The version is the label app.kubernetes.io/version, else
# the first container's tag, so an image such as postgres:17-alpine needs the label.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: stable-versions
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  expression: release.version.matches(r'^v?\d+\.\d+\.\d+(\+.+)?$')
  message: Production takes only versions such as 1.4.2
  messageExpression: "'Production takes only versions such as 1.4.2, not ' + release.version"
