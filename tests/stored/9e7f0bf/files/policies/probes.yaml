# Without a readiness probe, a rollout counts a pod as healthy once it has started, and so does
# soak. This covers long-running workloads, and their containers that declare a port.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: probes
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
spec:
  match:
    kinds: [Deployment.apps, StatefulSet.apps, DaemonSet.apps, Rollout.argoproj.io]
  variables:
    - name: offenders
      expression: |
        release.podSpec.?containers.orValue([])
          .filter(c, c.?ports.orValue([]).size() > 0)
          .filter(c, !has(c.readinessProbe) || !has(c.livenessProbe))
          .map(c, c.name)
  expression: variables.offenders.size() == 0
  message: Containers with a port need readiness and liveness probes
  messageExpression: "'Add readiness and liveness probes to ' + variables.offenders.join(', ')"
