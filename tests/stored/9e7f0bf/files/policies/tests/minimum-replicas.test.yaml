policies: [../minimum-replicas.yaml]
cases:
  - name: two pass
    environment: prod
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: cart}
      spec:
        replicas: 2
        selector: {matchLabels: {app: cart}}
        template:
          metadata: {labels: {app: cart}}
          spec:
            containers:
              - name: app
                image: registry.example.com/shop/cart:1.4.2
    expect: {allowed: true, gate: minimum-replicas, result: pass}

  - name: the default of one does not
    environment: prod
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
    expect: {allowed: false, gate: minimum-replicas, result: fail, message: at least 2}

  - name: nor does a Rollout's
    environment: prod
    object:
      apiVersion: argoproj.io/v1alpha1
      kind: Rollout
      metadata: {name: cart}
      spec:
        selector: {matchLabels: {app: cart}}
        template:
          metadata: {labels: {app: cart}}
          spec:
            containers:
              - name: app
                image: registry.example.com/shop/cart:1.4.2
    expect: {allowed: false, gate: minimum-replicas, result: fail}

  - name: zero passes
    environment: prod
    object:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: cart}
      spec:
        replicas: 0
        selector: {matchLabels: {app: cart}}
        template:
          metadata: {labels: {app: cart}}
          spec:
            containers:
              - name: app
                image: registry.example.com/shop/cart:1.4.2
    expect: {allowed: true, gate: minimum-replicas, result: pass}

  - name: staging may run one
    environment: staging
    object: *cart
    expect: {allowed: true}
