apiVersion: cd.wardn.space/v1alpha1
kind: App
metadata: {name: storefront}
spec:
  source:
    type: Image
    image: {repository: registry.example.com/storefront, tag: 1.0.0, workload: {port: 8080}}
  destination: {namespace: outlet}
  syncPolicy: {automated: true, prune: true}
---
apiVersion: apps.example.com/v1alpha1
kind: DevStagingEnvironment
metadata: {name: kiosk}
spec:
  deployment: {image: "registry.example.com/kiosk:1.0.0", port: 8080}
  service: {port: 80}
