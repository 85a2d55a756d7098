policies: [../read-only-root.yaml]
cases:
  - name: a read-only root passes
    environment: prod
    object:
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
                securityContext: {readOnlyRootFilesystem: true}
    expect: {allowed: true, gate: read-only-root, result: pass}

  - name: the default does not
    environment: prod
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: cart}
      spec:
        containers:
          - name: app
            image: registry.example.com/shop/cart:1.4.2
    expect: {allowed: false, gate: read-only-root, result: fail, message: for app}
