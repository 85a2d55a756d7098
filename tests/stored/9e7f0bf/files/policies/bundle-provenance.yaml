# Every Bundle can be traced to a commit and a build. Its author writes these fields, so also let
# only CI create Bundles, with RBAC.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: bundle-provenance
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
spec:
  match:
    kinds: [Bundle.kardinal.io]
  expression: |
    bundle.provenance.commitSHA.matches('^([0-9a-f]{40}|[0-9a-f]{64})$') &&
    bundle.provenance.ciRunURL.startsWith('https://ci.example.com/')
  message: A Bundle needs provenance with a full commitSHA, and a ciRunURL on ci.example.com
