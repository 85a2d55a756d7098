policies: [../image-digests.yaml]
cases:
  - name: a tag with a digest passes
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
                image: registry.example.com/shop/cart:1.4.2@sha256:9f86d0819f86d0819f86d0819f86d0819f86d0819f86d0819f86d0819f86d081
    expect: {allowed: true, gate: image-digests, result: pass}

  - name: a tag alone does not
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
    expect: {allowed: false, gate: image-digests, result: fail, message: cart:1.4.2}

  - name: staging takes a tag
    environment: staging
    object: *cart
    expect: {allowed: true}
