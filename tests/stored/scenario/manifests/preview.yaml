apiVersion: cd.wardn.space/v1alpha1
kind: App
metadata: {name: catalog}
spec:
  source:
    type: Git
    git: {repoURL: "http://127.0.0.1:9871/shop/apps.git", branch: main, path: deploy, credentialRef: git}
  destination: {namespace: preview}
  syncPolicy: {automated: true, prune: true, selfHeal: true}
  notifications:
    slack: {webhookURL: "http://127.0.0.1:9874/slack"}
    onSyncSuccess: true
---
apiVersion: apps.example.com/v1alpha1
kind: DevStagingEnvironment
metadata: {name: basket}
spec:
  deployment: {image: "registry.example.com/basket:1.0.0", port: 8080, healthCheck: {path: /healthz}}
  service: {port: 80}
  ingress:
    enabled: true
    host: basket.example.com
    routes: [{path: /catalog, service: catalog, port: 80}]
  dependencies:
    - type: postgres
      env: [{name: POSTGRES_PASSWORD, value: not-a-secret}]
    - {type: redis, shared: true}
---
apiVersion: v1
kind: Secret
metadata: {name: runner}
stringData: {github-token: not-a-secret}
---
apiVersion: apps.example.com/v1alpha1
kind: CIRunnerPool
metadata: {name: basket}
spec: {githubUsername: basket-dev, repository: shop/basket, tokenSecretRef: {name: runner}}
