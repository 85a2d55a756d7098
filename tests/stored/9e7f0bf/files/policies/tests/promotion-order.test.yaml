policies: [../promotion-order.yaml]
cases:
  - name: dev takes anything
    environment: dev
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
    expect: {allowed: true}

  - name: staging takes what ran in dev
    environment: staging
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: ReleaseHistory
        metadata: {name: deployment-cart, namespace: shop-dev}
        spec:
          workload: {kind: Deployment, name: cart}
          app: cart
          environment: dev
          releases:
            - images: [registry.example.com/shop/cart:1.4.2]
              releasedAt: 2026-01-05T09:58:00Z
              healthySince: 2026-01-05T10:00:00Z
    object: *cart
    expect: {allowed: true, gate: promotion-order, result: pass}

  - name: prod does not
    environment: prod
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: ReleaseHistory
        metadata: {name: deployment-cart, namespace: shop-dev}
        spec:
          workload: {kind: Deployment, name: cart}
          app: cart
          environment: dev
          releases:
            - images: [registry.example.com/shop/cart:1.4.2]
              releasedAt: 2026-01-05T09:58:00Z
              healthySince: 2026-01-05T10:00:00Z
    object: *cart
    expect: {allowed: false, gate: promotion-order, result: fail, message: Deploy to staging first}

  - name: prod takes what ran in staging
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
    expect: {allowed: true, gate: promotion-order, result: pass}
