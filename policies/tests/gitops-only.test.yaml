policies: [../gitops-only.yaml]
cases:
  - name: Argo CD may deploy
    environment: prod
    as: system:serviceaccount:argocd:argocd-application-controller
    object: &cart
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: cart}
      spec:
        selector: {matchLabels: {app: cart}}
        template:
          metadata: {labels: {app: cart}}
          spec:
            containers:
              - name: app
                image: registry.example.com/shop/cart:1.4.2
    expect: {allowed: true, gate: gitops-only, result: pass}

  - name: so may an Argo CD in another cluster
    environment: prod
    as: system:serviceaccount:kube-system:argocd-manager
    object: *cart
    expect: {allowed: true, gate: gitops-only, result: pass}

  - name: a person may not
    environment: prod
    as: dev@example.com
    object: *cart
    expect: {allowed: false, gate: gitops-only, result: fail, message: pull request, opensAt: null}

  - name: Flux's label does not make a person Flux
    environment: prod
    as: dev@example.com
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: cart
        labels: {kustomize.toolkit.fluxcd.io/name: shop}
      spec:
        selector: {matchLabels: {app: cart}}
        template:
          metadata: {labels: {app: cart}}
          spec:
            containers:
              - name: app
                image: registry.example.com/shop/cart:1.4.2
    expect: {allowed: false, gate: gitops-only, result: fail}

  - name: a person may scale
    environment: prod
    as: dev@example.com
    old: *cart
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: cart}
      spec:
        replicas: 5
        selector: {matchLabels: {app: cart}}
        template:
          metadata: {labels: {app: cart}}
          spec:
            containers:
              - name: app
                image: registry.example.com/shop/cart:1.4.2
    expect: {allowed: true}
