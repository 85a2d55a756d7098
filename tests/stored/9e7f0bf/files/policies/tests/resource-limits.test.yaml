policies: [../resource-limits.yaml]
cases:
  - name: the ceiling itself passes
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
                resources: {limits: {memory: 8192Mi}}
    expect: {allowed: true, gate: resource-limits, result: pass}

  - name: more does not
    environment: prod
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: cart}
      spec:
        containers:
          - name: app
            image: registry.example.com/shop/cart:1.4.2
            resources: {limits: {memory: 9G}}
    expect: {allowed: false, gate: resource-limits, result: fail, message: for app}

  - name: nor does no limit
    environment: prod
    object:
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: cart}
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
    expect: {allowed: false, gate: resource-limits, result: fail}

  - name: zero means no limit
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
                resources: {limits: {memory: 0}}
    expect: {allowed: false, gate: resource-limits, result: fail}

  - name: a Rollout's plain number is bytes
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
                image: registry.example.com/shop/cart:1.4.2
                resources: {limits: {memory: 536870912}}
    expect: {allowed: true, gate: resource-limits, result: pass}
