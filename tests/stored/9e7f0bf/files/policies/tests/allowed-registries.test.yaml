policies: [../allowed-registries.yaml]
cases:
  - name: our registry passes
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
    expect: {allowed: true, gate: allowed-registries, result: pass}

  - name: Docker Hub does not
    environment: prod
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: cart}
      spec:
        containers:
          - name: app
            image: nginx:1.27
    expect: {allowed: false, gate: allowed-registries, result: fail, message: nginx:1.27}

  - name: nor does a host that only starts like ours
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
                image: registry.example.com.example.net/cart:1
    expect: {allowed: false, gate: allowed-registries, result: fail}

  - name: init containers count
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
                initContainers:
                  - name: wait
                    image: busybox:1.37
                containers:
                  - name: app
                    image: registry.example.com/shop/cart:1.4.2
    expect: {allowed: false, gate: allowed-registries, result: fail, message: busybox:1.37}

  - name: what already broke the rule can be scaled
    environment: prod
    old:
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
                image: nginx:1.27
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: cart}
      spec:
        replicas: 3
        selector: {matchLabels: {app: cart}}
        template:
          metadata: {labels: {app: cart}}
          spec:
            containers:
              - name: app
                image: nginx:1.27
    expect: {allowed: true, gate: allowed-registries, result: fail}
