policies: [../freeze-calendar.yaml]
cases:
  - name: an ordinary day is open
    environment: prod
    at: 2027-01-28T22:59:59Z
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
    expect: {allowed: true, gate: freeze-calendar, result: pass}

  - name: the last working day of January is a Friday
    environment: prod
    at: 2027-01-28T23:00:00Z
    object: *cart
    expect: {allowed: false, gate: freeze-calendar, result: fail, message: Month-end close, opensAt: "2027-01-29T23:00:00Z"}

  - name: in summer it ends an hour earlier in UTC
    environment: prod
    at: 2027-03-31T12:00:00Z
    object: *cart
    expect: {allowed: false, gate: freeze-calendar, result: fail, opensAt: "2027-03-31T22:00:00Z"}

  - name: the sale runs on into the month-end close
    environment: prod
    at: 2027-11-26T12:00:00Z
    object: *cart
    expect: {allowed: false, gate: freeze-calendar, result: fail, message: Black Friday, opensAt: "2027-11-30T23:00:00Z"}
