apiVersion: kardinal.io/v1alpha1
kind: Pipeline
metadata: {name: cart}
spec:
  git: {url: "http://127.0.0.1:9871/shop/gitops.git", branch: main, provider: gitea, secretRef: {name: git}}
  environments:
    - {name: test}
    - {name: live, approval: pr-review, onHealthFailure: rollback}
---
apiVersion: kardinal.io/v1alpha1
kind: NotificationHook
metadata: {name: chat}
spec:
  webhook: {url: "http://127.0.0.1:9874/chat"}
  events: [Bundle.Verified, Bundle.Failed, PolicyGate.Blocked]
---
apiVersion: kardinal.io/v1alpha1
kind: RollbackPolicy
metadata: {name: cart}
spec: {pipeline: cart, environment: test, failureThreshold: 30}
