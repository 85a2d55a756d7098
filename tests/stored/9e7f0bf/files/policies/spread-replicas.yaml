# Replicas must not all land in one place: a workload with several declares a topology spread
# constraint or pod anti-affinity. A Rollout with workloadRef has no pod spec to judge.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: spread-replicas
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  match:
    kinds: [Deployment.apps, StatefulSet.apps, Rollout.argoproj.io]
  expression: |
    object.spec.?replicas.orValue(1) < 2 || release.containers.size() == 0 ||
    release.podSpec.?topologySpreadConstraints.orValue([]).size() > 0 ||
    release.podSpec.?affinity.podAntiAffinity.orValue({}).size() > 0
  message: Add topologySpreadConstraints or podAntiAffinity
