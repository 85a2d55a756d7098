apiVersion: fleet.cattle.io/v1alpha1
kind: GitRepo
metadata: {name: store}
spec:
  repo: http://127.0.0.1:9871/shop/fleet.git
  branch: main
  clientSecretName: git
  pollingInterval: 2s
  imageScanCommit: {authorName: Scanner, authorEmail: scanner@example.com}
---
apiVersion: v1
kind: Secret
metadata: {name: charts}
stringData: {basicHTTP: "true"}
---
apiVersion: fleet.cattle.io/v1alpha1
kind: HelmOp
metadata: {name: banner}
spec:
  defaultNamespace: store
  helmSecretName: charts
  helm: {repo: "oci://127.0.0.1:9872/charts/banner", version: 1.x, values: {text: Welcome}}
---
apiVersion: fleet.cattle.io/v1alpha1
kind: HelmApp
metadata: {name: footer}
spec:
  defaultNamespace: store
  helmSecretName: charts
  helm: {repo: "oci://127.0.0.1:9872/charts/banner", version: 1.2.0, values: {text: Goodbye}}
---
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata: {name: no-second-version, labels: {kardinal.io/applies-to: edge}}
spec:
  expression: release.images.all(image, !image.endsWith(':2.0.0'))
  message: Stores stay on version 1
