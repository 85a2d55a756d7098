# A single replica is an outage at every node drain. Zero passes: that workload is off on purpose.
# Without replicas a new workload starts at one, so one with an autoscaler must be created with
# two. Gates do not see kubectl scale or the autoscaler.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: minimum-replicas
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  match:
    kinds: [Deployment.apps, StatefulSet.apps, Rollout.argoproj.io]
  variables:
    - name: replicas
      expression: object.spec.?replicas.orValue(1)
  expression: variables.replicas >= 2 || variables.replicas == 0
  message: Production workloads need at least 2 replicas
