policies: [../error-budget.yaml]
cases:
  - name: half of the budget is enough
    environment: prod
    facts:
      - apiVersion: kardinal.io/v1alpha1
        kind: MetricCheck
        metadata: {name: error-budget, namespace: platform-policies}
        spec: {prometheusURL: "http://127.0.0.1:9090", query: up, threshold: {operator: gt, value: 0.1}}
        status: {result: Pass, lastValue: "0.5"}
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
    expect: {allowed: true, gate: error-budget, result: pass}

  - name: 4% is not
    environment: prod
    facts:
      - apiVersion: kardinal.io/v1alpha1
        kind: MetricCheck
        metadata: {name: error-budget, namespace: platform-policies}
        spec: {prometheusURL: "http://127.0.0.1:9090", query: up, threshold: {operator: gt, value: 0.1}}
        status: {result: Fail, lastValue: "0.04"}
    object: *cart
    expect: {allowed: false, gate: error-budget, result: fail, message: Only 4% of}

  - name: an unknown budget closes it
    environment: prod
    object: *cart
    expect: {allowed: false, gate: error-budget, result: fail, message: not known}
