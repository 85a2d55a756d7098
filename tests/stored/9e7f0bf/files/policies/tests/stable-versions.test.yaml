policies: [../stable-versions.yaml]
cases:
  - name: a release passes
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
                image: registry.example.com/shop/cart:v1.4.2
    expect: {allowed: true, gate: stable-versions, result: pass}

  - name: a release candidate does not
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
                image: registry.example.com/shop/cart:1.5.0-rc.1
    expect: {allowed: false, gate: stable-versions, result: fail, message: not 1.5.0-rc.1}

  - name: a declared version counts before the tag
    environment: prod
    object:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: cart
        labels: {app.kubernetes.io/version: 17.2.0}
      spec:
        selector: {matchLabels: {app: cart}}
        template:
          metadata: {labels: {app: cart}}
          spec:
            containers:
              - name: app
                image: postgres:17-alpine
    expect: {allowed: true, gate: stable-versions, result: pass}
