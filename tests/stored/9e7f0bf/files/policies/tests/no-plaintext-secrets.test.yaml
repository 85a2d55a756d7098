policies: [../no-plaintext-secrets.yaml]
cases:
  - name: references pass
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
                env:
                  - {name: DB_PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}
                  - {name: LEGACY_PASSWORD, value: $(DB_PASSWORD)}
                  - {name: TOKEN_FILE, value: /run/token}
    expect: {allowed: true, gate: no-plaintext-secrets, result: pass}

  - name: a literal does not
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
                    env: [{name: PAYMENTS_API_KEY, value: example}]
    expect: {allowed: false, gate: no-plaintext-secrets, result: fail, message: for PAYMENTS_API_KEY}
