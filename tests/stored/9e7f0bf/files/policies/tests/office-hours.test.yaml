policies: [../office-hours.yaml]
cases:
  - name: Thursday afternoon is open
    environment: prod
    at: 2027-01-07T16:59:00+01:00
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
    expect: {allowed: true, gate: office-hours, result: pass}

  - name: the evening is closed
    environment: prod
    at: 2027-01-07T17:00:00+01:00
    object: *cart
    expect: {allowed: false, gate: office-hours, result: fail, message: Berlin, opensAt: "2027-01-08T08:00:00Z"}

  - name: Friday closes early, and the clocks change before Monday
    environment: prod
    at: 2027-03-26T14:00:00+01:00
    object: *cart
    expect: {allowed: false, gate: office-hours, result: fail, opensAt: "2027-03-29T07:00:00Z"}
