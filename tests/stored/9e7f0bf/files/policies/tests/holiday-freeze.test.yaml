policies: [../holiday-freeze.yaml]
cases:
  - name: 19 December is open
    environment: prod
    at: 2027-12-19T23:59:59Z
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
    expect: {allowed: true, gate: holiday-freeze, result: pass}

  - name: 20 December is closed until 3 January
    environment: prod
    at: 2027-12-20T00:00:00Z
    object: *cart
    expect: {allowed: false, gate: holiday-freeze, result: fail, message: frozen, opensAt: "2028-01-03T00:00:00Z"}

  - name: 3 January is open
    environment: prod
    at: 2028-01-03T00:00:00Z
    object: *cart
    expect: {allowed: true, gate: holiday-freeze, result: pass}
