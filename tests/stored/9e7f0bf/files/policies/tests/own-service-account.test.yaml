policies: [../own-service-account.yaml]
cases:
  - name: an account of its own passes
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
            serviceAccountName: cart
            containers:
              - name: app
                image: registry.example.com/shop/cart:1.4.2
    expect: {allowed: true, gate: own-service-account, result: pass}

  - name: so does no token
    environment: prod
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: cart}
      spec:
        automountServiceAccountToken: false
        containers:
          - name: app
            image: registry.example.com/shop/cart:1.4.2
    expect: {allowed: true, gate: own-service-account, result: pass}

  - name: the default account does not
    environment: prod
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: cart}
      spec:
        containers:
          - name: app
            image: registry.example.com/shop/cart:1.4.2
    expect: {allowed: false, gate: own-service-account, result: fail, message: serviceAccountName}
