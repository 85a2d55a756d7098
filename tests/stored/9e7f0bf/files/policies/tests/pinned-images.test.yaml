policies: [../pinned-images.yaml]
cases:
  - name: a tag passes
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
    expect: {allowed: true, gate: pinned-images, result: pass}

  - name: so does a digest
    environment: prod
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: cart}
      spec:
        containers:
          - name: app
            image: cart@sha256:9f86d0819f86d0819f86d0819f86d0819f86d0819f86d0819f86d0819f86d081
    expect: {allowed: true, gate: pinned-images, result: pass}

  - name: latest does not
    environment: prod
    object:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: cart}
      spec:
        selector: {matchLabels: {app: cart}}
        template:
          metadata: {labels: {app: cart}}
          spec:
            containers:
              - name: app
                image: cart:latest
    expect: {allowed: false, gate: pinned-images, result: fail, message: cart:latest}

  - name: a registry's port is no tag
    environment: prod
    object:
      apiVersion: argoproj.io/v1alpha1
      kind: Rollout
      metadata: {name: cart}
      spec:
        selector: {matchLabels: {app: cart}}
        template:
          metadata: {labels: {app: cart}}
          spec:
            containers:
              - name: app
                image: registry.example.com:5000/cart
    expect: {allowed: false, gate: pinned-images, result: fail, message: 5000/cart}
