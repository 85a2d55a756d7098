policies: [../required-labels.yaml]
cases:
  - name: both labels pass
    environment: prod
    object: &cart
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: cart
        labels: {app.kubernetes.io/name: cart, team: shop}
      spec:
        selector: {matchLabels: {app: cart}}
        template:
          metadata: {labels: {app: cart}}
          spec:
            containers:
              - name: app
                image: registry.example.com/shop/cart:1.4.2
    expect: {allowed: true, gate: required-labels, result: pass}

  - name: an empty one is missing
    environment: prod
    object:
      apiVersion: batch/v1
      kind: CronJob
      metadata:
        name: cart
        labels: {app.kubernetes.io/name: cart, team: ""}
      spec:
        schedule: "0 3 * * *"
        jobTemplate:
          spec:
            template:
              spec:
                restartPolicy: Never
                containers:
                  - name: app
                    image: registry.example.com/shop/cart:1.4.2
    expect: {allowed: false, gate: required-labels, result: fail, message: "labels: team"}

  - name: they cannot be taken off later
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
                image: registry.example.com/shop/cart:1.4.2
    expect: {allowed: false, gate: required-labels, result: fail, message: "app.kubernetes.io/name, team"}
