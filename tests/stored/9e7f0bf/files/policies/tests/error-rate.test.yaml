policies: [../error-rate.yaml]
cases:
  - name: a low rate passes
    environment: prod
    facts:
      - apiVersion: kardinal.io/v1alpha1
        kind: MetricCheck
        metadata: {name: error-rate, namespace: platform-policies}
        spec: {prometheusURL: "http://127.0.0.1:9090", query: up, threshold: {operator: lt, value: 0.01}}
        status: {result: Pass, lastValue: "0.002"}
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
    expect: {allowed: true, gate: error-rate, result: pass}

  - name: a high rate closes it, and waiting is no sure cure
    environment: prod
    facts:
      - apiVersion: kardinal.io/v1alpha1
        kind: MetricCheck
        metadata: {name: error-rate, namespace: platform-policies}
        spec: {prometheusURL: "http://127.0.0.1:9090", query: up, threshold: {operator: lt, value: 0.01}}
        status: {result: Fail, lastValue: "0.07", reason: 0.07 is not < 0.01}
    object: *cart
    expect: {allowed: false, gate: error-rate, result: fail, message: 0.07 is not, opensAt: null}

  - name: a stale value closes it
    environment: prod
    facts:
      - apiVersion: kardinal.io/v1alpha1
        kind: MetricCheck
        metadata: {name: error-rate, namespace: platform-policies}
        spec: {prometheusURL: "http://127.0.0.1:9090", query: up, threshold: {operator: lt, value: 0.01}}
        status: {result: Pass, lastValue: "0.002", lastEvaluatedAt: "2020-01-01T00:00:00Z"}
    object: *cart
    expect: {allowed: false, gate: error-rate, result: fail, message: stale}

  - name: so does a metric that was never queried
    environment: prod
    object: *cart
    expect: {allowed: false, gate: error-rate, result: fail, message: not been queried}
