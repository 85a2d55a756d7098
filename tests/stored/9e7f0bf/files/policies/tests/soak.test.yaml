policies: [../soak.yaml]
cases:
  - name: a long healthy run passes
    environment: prod
    facts:
      - &namespace
        apiVersion: v1
        kind: Namespace
        metadata:
          name: default
          annotations: {tidegate.io/upstream: staging}
      - apiVersion: tidegate.io/v1alpha1
        kind: ReleaseHistory
        metadata: {name: deployment-cart, namespace: shop-staging}
        spec:
          workload: {kind: Deployment, name: cart}
          app: cart
          environment: staging
          releases:
            - images: [registry.example.com/shop/cart:1.4.2]
              releasedAt: 2026-01-05T09:58:00Z
              healthySince: 2026-01-05T10:00:00Z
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
    expect: {allowed: true, gate: soak, result: pass}

  - name: ten minutes are too few
    environment: prod
    at: 2026-01-05T10:10:00Z
    facts:
      - *namespace
      - apiVersion: tidegate.io/v1alpha1
        kind: ReleaseHistory
        metadata: {name: deployment-cart, namespace: shop-staging}
        spec:
          workload: {kind: Deployment, name: cart}
          app: cart
          environment: staging
          releases:
            - images: [registry.example.com/shop/cart:1.4.2]
              releasedAt: 2026-01-05T09:58:00Z
              healthySince: 2026-01-05T10:00:00Z
    object: *cart
    expect: {allowed: false, gate: soak, result: fail, message: for 10 min, opensAt: "2026-01-05T10:30:00Z"}

  - name: another image's run does not count
    environment: prod
    facts:
      - *namespace
      - apiVersion: tidegate.io/v1alpha1
        kind: ReleaseHistory
        metadata: {name: deployment-cart, namespace: shop-staging}
        spec:
          workload: {kind: Deployment, name: cart}
          app: cart
          environment: staging
          releases:
            - images: [registry.example.com/shop/cart:1.4.1]
              releasedAt: 2026-01-05T09:58:00Z
              healthySince: 2026-01-05T10:00:00Z
    object: *cart
    expect: {allowed: false, gate: soak, result: fail, message: has not run healthy in staging, opensAt: null}

  - name: a later failure withdraws the soak
    environment: prod
    facts:
      - *namespace
      - apiVersion: tidegate.io/v1alpha1
        kind: ReleaseHistory
        metadata: {name: deployment-cart, namespace: shop-staging}
        spec:
          workload: {kind: Deployment, name: cart}
          app: cart
          environment: staging
          releases:
            - images: [registry.example.com/shop/cart:1.4.2]
              releasedAt: 2026-01-05T09:58:00Z
              healthySince: 2026-01-05T10:00:00Z
              endedAt: 2026-01-05T12:00:00Z
              outcome: Failed
    object: *cart
    expect: {allowed: false, gate: soak, result: fail, message: failed in staging}

  - name: a Namespace that names no upstream is closed
    environment: prod
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: ReleaseHistory
        metadata: {name: deployment-cart, namespace: shop-staging}
        spec:
          workload: {kind: Deployment, name: cart}
          app: cart
          environment: staging
          releases:
            - images: [registry.example.com/shop/cart:1.4.2]
              releasedAt: 2026-01-05T09:58:00Z
              healthySince: 2026-01-05T10:00:00Z
    object: *cart
    expect: {allowed: false, gate: soak, result: fail, message: tidegate.io/upstream}
