# Images come only from your own registries. End each prefix with a slash, and write Docker Hub's
# in full: docker.io/library/ also covers nginx:1.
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
        release.containers.map(c, c.image).filter(image, [image]
          .map(i, i.matches('^(localhost|[^/]*[.:][^/]*)/') ? i : 'docker.io/' + i)
          .map(i, i.matches('^(index|registry-1)[.]docker[.]io/') ? i.substring(i.indexOf('.') + 1) : i)
          .map(i, i.matches('^docker[.]io/[^/]+$') ? 'docker.io/library' + i.substring(9) : i)
          .all(full, !variables.registries.exists(r, full.startsWith(r))))
  expression: variables.offenders.size() == 0
  message: Images must come from an allowed registry
  messageExpression: "'Not from an allowed registry: ' + variables.offenders.join(', ')"
