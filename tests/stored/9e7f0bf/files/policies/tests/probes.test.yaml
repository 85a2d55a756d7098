policies: [../probes.yaml]
cases:
  - name: both probes pass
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
                ports: [{containerPort: 8080}]
                readinessProbe: {httpGet: {path: /ready, port: 8080}}
                livenessProbe: {tcpSocket: {port: 8080}}
    expect: {allowed: true, gate: probes, result: pass}

  - name: liveness alone does not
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
            containers:
              - name: app
                image: registry.example.com/shop/cart:1.4.2
                ports: [{containerPort: 8080}]
                livenessProbe: {tcpSocket: {port: 8080}}
    expect: {allowed: false, gate: probes, result: fail, message: to app}

  - name: a worker without a port needs none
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
    expect: {allowed: true, gate: probes, result: pass}

  - name: nor does a Job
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
                ports: [{containerPort: 8080}]
    expect: {allowed: true}
