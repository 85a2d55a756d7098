# Images come only from your own registries. End each prefix with a slash.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: allowed-registries
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
spec:
  match: {}
  variables:
    - name: registries
      expression: "['registry.example.com/', 'mirror.example.com/']"
    - name: offenders
      expression: |
        release.containers.map(c, c.image)
          .filter(image, !variables.registries.exists(r, image.startsWith(r)))
  expression: variables.offenders.size() == 0
  message: Images must come from an allowed registry
  messageExpression: "'Not from an allowed registry: ' + variables.offenders.join(', ')"
