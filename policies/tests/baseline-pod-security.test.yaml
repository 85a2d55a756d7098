policies: [../baseline-pod-security.yaml]
cases:
  - name: the defaults pass
    environment: prod
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: cart}
      spec:
        containers: [{name: app, image: registry.example.com/shop/cart:1.4.2}]
    expect: {allowed: true, gate: baseline-pod-security, result: pass}

  - name: an added capability in a template does not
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
                securityContext: {capabilities: {add: [SYS_ADMIN]}}
    expect: {allowed: false, gate: baseline-pod-security, result: fail, message: add no capability}
