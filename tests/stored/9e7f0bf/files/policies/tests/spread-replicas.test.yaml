policies: [../spread-replicas.yaml]
cases:
  - name: a spread constraint passes
    environment: prod
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: cart}
      spec:
        replicas: 3
        selector: {matchLabels: {app: cart}}
        template:
          metadata: {labels: {app: cart}}
          spec:
            topologySpreadConstraints:
              - topologyKey: topology.kubernetes.io/zone
                maxSkew: 1
                whenUnsatisfiable: ScheduleAnyway
                labelSelector: {matchLabels: {app: cart}}
            containers:
              - name: app
                image: registry.example.com/shop/cart:1.4.2
    expect: {allowed: true, gate: spread-replicas, result: pass}

  - name: none does not
    environment: prod
    object:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: cart}
      spec:
        replicas: 3
        selector: {matchLabels: {app: cart}}
        template:
          metadata: {labels: {app: cart}}
          spec:
            containers:
              - name: app
                image: registry.example.com/shop/cart:1.4.2
    expect: {allowed: false, gate: spread-replicas, result: fail, message: topologySpreadConstraints}

  - name: one replica has nothing to spread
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
    expect: {allowed: true, gate: spread-replicas, result: pass}
