policies: [../skip-permission.yaml, ../promotion-order.yaml]
cases:
  - name: a release manager may skip staging
    environment: prod
    as: manager@example.com
    groups: [release-managers]
    object: &cart
      apiVersion: kardinal.io/v1alpha1
      kind: Bundle
      metadata: {name: cart-1-4-2}
      spec:
        type: image
        pipeline: cart
        images: [{repository: registry.example.com/shop/cart, tag: 1.4.2}]
        intent: {skipEnvironments: [staging]}
    expect: {allowed: true, gate: skip-permission, result: pass}

  - name: a developer may not
    environment: prod
    as: dev@example.com
    object: *cart
    expect: {allowed: false, gate: skip-permission, result: fail, message: skipping staging is not permitted}

  - name: a Bundle that skips nothing needs no permission
    environment: prod
    as: dev@example.com
    object:
      apiVersion: kardinal.io/v1alpha1
      kind: Bundle
      metadata: {name: cart-1-4-2}
      spec:
        type: image
        pipeline: cart
        images: [{repository: registry.example.com/shop/cart, tag: 1.4.2}]
    expect: {allowed: true}
