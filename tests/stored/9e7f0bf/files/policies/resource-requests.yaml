# The scheduler needs to know what a container uses. A limit counts, because Kubernetes makes it
# the request. So do requests for the whole pod.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: resource-requests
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
        variables.containers.filter(c, !['cpu', 'memory'].all(resource,
          [c, release.podSpec].exists(it,
            it.?resources.requests[resource].hasValue() || it.?resources.limits[resource].hasValue())
        )).map(c, c.name)
  expression: variables.offenders.size() == 0
  message: Containers must request CPU and memory
  messageExpression: "'Request CPU and memory for ' + variables.offenders.join(', ')"
