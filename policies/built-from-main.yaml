# Each image has SLSA provenance that names the main branch of one of your repositories. It reads the
# fields that GitHub Actions writes, and needs the ImageTrust in signed-by-ci.yaml.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: built-from-main
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  match: {}
  variables:
    - name: owner
      expression: "'https://github.com/example/'"
    - name: offenders
      expression: |
        release.containers.map(c, c.image).filter(i, !image(i)
          .attestations('ci', 'https://slsa.dev/provenance/v1')
          .map(p, p.?buildDefinition.?externalParameters.?workflow.orValue({}))
          .exists(w, w.?ref.orValue('') == 'refs/heads/main'
            && w.?repository.orValue('').startsWith(variables.owner)))
  expression: variables.offenders.size() == 0
  message: Production images must be built from main
  messageExpression: "'Not built from main: ' + variables.offenders.join(', ')"
