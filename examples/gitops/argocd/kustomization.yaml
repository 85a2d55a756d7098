apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# The hook renders app/ itself, so make every change there, and none in this file or the Application.
resources: [app, dry-run.yaml]
configMapGenerator:
  - name: cart-dry-run
    files: [app/kustomization.yaml, app/deployment.yaml]
    options:
      disableNameSuffixHash: true
      annotations: {argocd.argoproj.io/hook: PreSync}
