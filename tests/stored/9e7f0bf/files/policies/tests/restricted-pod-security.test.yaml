policies: [../restricted-pod-security.yaml]
cases:
  - name: a hardened workload passes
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
            securityContext:
              runAsNonRoot: true
              seccompProfile: {type: RuntimeDefault}
            containers:
              - name: app
                image: registry.example.com/shop/cart:1.4.2
                securityContext:
                  allowPrivilegeEscalation: false
                  capabilities: {drop: [ALL]}
    expect: {allowed: true, gate: restricted-pod-security, result: pass}

  - name: so does a hardened Pod
    environment: prod
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: cart}
      spec:
        securityContext:
          runAsNonRoot: true
          seccompProfile: {type: RuntimeDefault}
        volumes: [{name: tmp}]
        containers:
          - name: app
            image: registry.example.com/shop/cart:1.4.2
            securityContext:
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}
    expect: {allowed: true, gate: restricted-pod-security, result: pass}

  - name: the defaults do not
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
    expect: {allowed: false, gate: restricted-pod-security, result: fail, message: drop ALL capabilities}

  - name: a container cannot undo the pod's setting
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
                securityContext:
                  runAsNonRoot: true
                  seccompProfile: {type: RuntimeDefault}
                containers:
                  - name: app
                    image: registry.example.com/shop/cart:1.4.2
                    securityContext:
                      allowPrivilegeEscalation: false
                      capabilities: {drop: [ALL]}
                      runAsNonRoot: false
    expect: {allowed: false, gate: restricted-pod-security, result: fail, message: runAsNonRoot}

  - name: a host path is refused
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
            securityContext:
              runAsNonRoot: true
              seccompProfile: {type: RuntimeDefault}
            volumes: [{name: logs, hostPath: {path: /var/log}}]
            containers:
              - name: app
                image: registry.example.com/shop/cart:1.4.2
                securityContext:
                  allowPrivilegeEscalation: false
                  capabilities: {drop: [ALL]}
    expect: {allowed: false, gate: restricted-pod-security, result: fail, message: hostPath}

  - name: so is the host's network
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
            securityContext:
              runAsNonRoot: true
              seccompProfile: {type: RuntimeDefault}
            hostNetwork: true
            containers:
              - name: app
                image: registry.example.com/shop/cart:1.4.2
                securityContext:
                  allowPrivilegeEscalation: false
                  capabilities: {drop: [ALL]}
    expect: {allowed: false, gate: restricted-pod-security, result: fail, message: hostNetwork}

  - name: init containers count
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
            securityContext:
              runAsNonRoot: true
              seccompProfile: {type: RuntimeDefault}
            initContainers:
              - name: tune
                image: registry.example.com/shop/cart:1.4.2
                securityContext:
                  allowPrivilegeEscalation: false
                  capabilities: {drop: [ALL], add: [NET_ADMIN]}
            containers:
              - name: app
                image: registry.example.com/shop/cart:1.4.2
                securityContext:
                  allowPrivilegeEscalation: false
                  capabilities: {drop: [ALL]}
    expect: {allowed: false, gate: restricted-pod-security, result: fail, message: add no capability}
