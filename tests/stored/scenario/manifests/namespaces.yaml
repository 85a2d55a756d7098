apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: shop
      labels: {tidegate.io/environment: prod}
      annotations: {tidegate.io/upstream: staging}
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop-staging, labels: {tidegate.io/environment: staging}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: outlet, labels: {tidegate.io/environment: prod}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: search, annotations: {keptn.sh/lifecycle-toolkit: enabled}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: test}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: live}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: preview}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: clusters}}
---
# A stand-in for Argo's. The story writes the status that Argo Rollouts would.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rollouts.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: Rollout, plural: rollouts}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
