policies: [../resource-requests.yaml]
cases:
  - name: requests pass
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
                resources: {requests: {cpu: 100m, memory: 128Mi}}
    expect: {allowed: true, gate: resource-requests, result: pass}

  - name: limits stand for requests
    environment: prod
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: cart}
      spec:
        containers:
          - name: app
            image: registry.example.com/shop/cart:1.4.2
            resources: {limits: {cpu: 1, memory: 128Mi}}
    expect: {allowed: true, gate: resource-requests, result: pass}

  - name: CPU alone is not enough
    environment: prod
    object:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: cart}
      spec:
        template:
          spec:
            restartPolicy: Never
            containers:
              - name: app
                image: registry.example.com/shop/cart:1.4.2
                resources: {requests: {cpu: 100m}}
    expect: {allowed: false, gate: resource-requests, result: fail, message: for app}

  - name: init containers count
    environment: prod
    object:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: cart}
      spec:
        selector: {matchLabels: {app: cart}}
        template:
          metadata: {labels: {app: cart}}
          spec:
            initContainers:
              - name: migrate
                image: registry.example.com/shop/cart:1.4.2
            containers:
              - name: app
                image: registry.example.com/shop/cart:1.4.2
                resources: {requests: {cpu: 100m, memory: 128Mi}}
    expect: {allowed: false, gate: resource-requests, result: fail, message: for migrate}
