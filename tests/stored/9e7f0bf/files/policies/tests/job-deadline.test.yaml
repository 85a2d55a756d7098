policies: [../job-deadline.yaml]
cases:
  - name: a deadline passes
    environment: prod
    object:
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: cart}
      spec:
        schedule: "0 3 * * *"
        jobTemplate:
          spec:
            activeDeadlineSeconds: 600
            template:
              spec:
                restartPolicy: Never
                containers:
                  - name: app
                    image: registry.example.com/shop/cart:1.4.2
    expect: {allowed: true, gate: job-deadline, result: pass}

  - name: none does not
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
    expect: {allowed: false, gate: job-deadline, result: fail, message: activeDeadlineSeconds}

  - name: the pod's own deadline starts again with each retry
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
                activeDeadlineSeconds: 600
                containers:
                  - name: app
                    image: registry.example.com/shop/cart:1.4.2
    expect: {allowed: false, gate: job-deadline, result: fail}
