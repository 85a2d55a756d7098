policies: [../critical-namespaces.yaml]
cases:
  - name: Thursday is open
    environment: prod
    at: 2027-01-07T12:00:00Z
    facts: &critical
      apiVersion: v1
      kind: Namespace
      metadata:
        name: default
        labels: {risk: high}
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
    expect: {allowed: true, gate: critical-namespaces, result: pass}

  - name: Friday is closed until Monday
    environment: prod
    at: 2027-01-08T12:00:00Z
    facts: *critical
    object: *cart
    expect: {allowed: false, gate: critical-namespaces, message: Monday to Thursday, opensAt: "2027-01-11T00:00:00Z"}

  - name: a namespace without the label is not affected
    environment: prod
    at: 2027-01-08T12:00:00Z
    object: *cart
    expect: {allowed: true, applies: false}
