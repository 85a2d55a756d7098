# Only the GitOps controllers release to production. It tests the authenticated user, because
# labels and release.deployer can be forged. A rollback by hand still passes.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: gitops-only
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  variables:
    - name: deployers
      expression: |
        ['system:serviceaccount:argocd:argocd-application-controller',
         'system:serviceaccount:kube-system:argocd-manager',
         'system:serviceaccount:flux-system:helm-controller',
         'system:serviceaccount:flux-system:kustomize-controller']
  expression: release.user in variables.deployers
  message: Production is deployed from Git; open a pull request
