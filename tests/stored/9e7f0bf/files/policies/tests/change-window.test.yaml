policies: [../change-window.yaml]
cases:
  - name: Tuesday morning is open
    environment: prod
    at: 2027-01-05T10:00:00Z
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
    expect: {allowed: true, gate: change-window, result: pass}

  - name: Friday is closed until Monday
    environment: prod
    at: 2027-01-08T10:00:00Z
    object: *cart
    expect: {allowed: false, gate: change-window, result: fail, message: Monday to Thursday, opensAt: "2027-01-11T08:00:00Z"}
