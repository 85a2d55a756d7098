policies: [../no-downgrade.yaml]
cases:
  - name: the first release passes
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
    expect: {allowed: true, gate: no-downgrade, result: pass}

  - name: 1.10.0 is above 1.4.2
    environment: prod
    old: *cart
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
                image: registry.example.com/shop/cart:1.10.0
    expect: {allowed: true, gate: no-downgrade, result: pass}

  - name: 1.4.1 is not
    environment: prod
    old: *cart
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
                image: registry.example.com/shop/cart:v1.4.1
    expect: {allowed: false, gate: no-downgrade, result: fail, message: v1.4.1 is older than 1.4.2}

  - name: a commit hash is not compared
    environment: prod
    old: *cart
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
                image: registry.example.com/shop/cart:3f9c2ab
    expect: {allowed: true, gate: no-downgrade, result: pass}
