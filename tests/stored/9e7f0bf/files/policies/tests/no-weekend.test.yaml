policies: [../no-weekend.yaml]
cases:
  - name: Friday night is open
    environment: prod
    at: 2027-01-08T23:59:59Z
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
    expect: {allowed: true, gate: no-weekend, result: pass}

  - name: Saturday is closed until Monday
    environment: prod
    at: 2027-01-09T12:00:00Z
    object: *cart
    expect: {allowed: false, gate: no-weekend, result: fail, message: weekends, opensAt: "2027-01-11T00:00:00Z"}

  - name: staging is open on Saturday
    environment: staging
    at: 2027-01-09T12:00:00Z
    object: *cart
    expect: {allowed: true}

  - name: scaling is no release
    environment: prod
    at: 2027-01-09T12:00:00Z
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

  - name: an override opens it
    environment: prod
    at: 2027-01-09T12:00:00Z
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: GateOverride
        metadata: {name: outage}
        spec: {reason: Checkout is down, expiresAt: "2027-01-09T13:00:00Z"}
    object: *cart
    expect: {allowed: true, gate: no-weekend, result: overridden}
