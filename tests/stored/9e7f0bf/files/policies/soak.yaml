# Each new image must have been healthy upstream for 30 minutes. Name the upstream environment in
# the production Namespace's annotation tidegate.io/upstream; a Bundle takes it from its Pipeline.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: soak
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  expression: bundle.upstreamSoakMinutes >= 30
  message: Needs 30 healthy minutes upstream
