# Containers cannot change their own files. Mount an emptyDir where one must write.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: read-only-root
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
spec:
  match: {}
  variables:
    # Debug containers are left out.
    - name: containers
      expression: release.podSpec.?containers.orValue([]) + release.podSpec.?initContainers.orValue([])
    - name: offenders
      expression: |
        variables.containers
          .filter(c, !c.?securityContext.readOnlyRootFilesystem.orValue(false))
          .map(c, c.name)
  expression: variables.offenders.size() == 0
  message: Containers need a read-only root file system
  messageExpression: "'Set securityContext.readOnlyRootFilesystem for ' + variables.offenders.join(', ')"
