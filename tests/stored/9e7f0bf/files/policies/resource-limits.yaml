# One container must not take a node's memory. A limit for the whole pod counts. CPU limits are
# left alone, because they throttle.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: resource-limits
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
spec:
  match: {}
  variables:
    - name: ceiling
      expression: quantity('8Gi')
    # Debug containers are left out.
    - name: containers
      expression: release.podSpec.?containers.orValue([]) + release.podSpec.?initContainers.orValue([])
    - name: offenders
      expression: |
        variables.containers.filter(c, cel.bind(limit,
          quantity(string(
            c.?resources.limits.memory.or(release.podSpec.?resources.limits.memory).orValue('0'))),
          limit == quantity('0') || limit.isGreaterThan(variables.ceiling)
        )).map(c, c.name)
  expression: variables.offenders.size() == 0
  message: Containers need a memory limit of at most 8Gi
  messageExpression: "'Set a memory limit of at most 8Gi for ' + variables.offenders.join(', ')"
