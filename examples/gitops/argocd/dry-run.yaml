# Argo CD runs these first. If a gate denies the dry run, the Job fails and nothing else changes.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cart-dry-run
  annotations: {argocd.argoproj.io/hook: PreSync}
---
# A dry run needs the rights of the real write.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cart-dry-run
  annotations: {argocd.argoproj.io/hook: PreSync}
rules:
  - {apiGroups: [apps], resources: [deployments], resourceNames: [cart], verbs: [get, patch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cart], verbs: [get, patch]}
  # For the first sync. RBAC cannot limit a creation by name.
  - {apiGroups: [apps], resources: [deployments], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cart-dry-run
  annotations: {argocd.argoproj.io/hook: PreSync}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cart-dry-run}
subjects:
  - {kind: ServiceAccount, name: cart-dry-run}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: cart-dry-run
  annotations: {argocd.argoproj.io/hook: PreSync, argocd.argoproj.io/sync-wave: "1"}
spec:
  backoffLimit: 0
  template:
    spec:
      serviceAccountName: cart-dry-run
      restartPolicy: Never
      containers:
        - name: kubectl
          image: registry.k8s.io/kubectl:v1.34.3
          # It must apply as the sync does. With ServerSideApply=true, add --server-side --force-conflicts.
          args:
            - apply
            - --dry-run=server
            - --field-manager=argocd-controller
            - --kustomize=/app
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: app, mountPath: /app}
      volumes:
        - name: app
          configMap: {name: cart-dry-run}
