policies: [../objectives-met.yaml]
cases:
  - name: a met objective passes
    at: 2026-03-03T10:01:00Z
    environment: prod
    facts:
      - apiVersion: metrics.keptn.sh/v1
        kind: KeptnMetric
        metadata: {name: latency, namespace: platform-policies}
        spec: {provider: {name: prometheus}, query: up, fetchIntervalSeconds: 30}
        status: {value: "0.2", lastUpdated: "2026-03-03T10:00:00Z"}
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
    expect: {allowed: true, gate: objectives-met, result: pass}

  - name: a missed one closes it
    at: 2026-03-03T10:01:00Z
    environment: prod
    facts:
      - apiVersion: metrics.keptn.sh/v1
        kind: KeptnMetric
        metadata: {name: latency, namespace: platform-policies}
        spec: {provider: {name: prometheus}, query: up, fetchIntervalSeconds: 30}
        status: {value: "0.9", lastUpdated: "2026-03-03T10:00:00Z"}
    object: *cart
    expect: {allowed: false, gate: objectives-met, result: fail, message: did not meet objective}

  - name: a stale value closes it
    environment: prod
    facts:
      - apiVersion: metrics.keptn.sh/v1
        kind: KeptnMetric
        metadata: {name: latency, namespace: platform-policies}
        spec: {provider: {name: prometheus}, query: up, fetchIntervalSeconds: 30}
        status: {value: "0.2", lastUpdated: "2020-01-01T00:00:00Z"}
    object: *cart
    expect: {allowed: false, gate: objectives-met, result: fail, message: stale}

  - name: so does a query that failed last time
    environment: prod
    facts:
      - apiVersion: metrics.keptn.sh/v1
        kind: KeptnMetric
        metadata: {name: latency, namespace: platform-policies}
        spec: {provider: {name: prometheus}, query: up, fetchIntervalSeconds: 30}
        status: {value: "0.2", errMsg: the query timed out}
    object: *cart
    expect: {allowed: false, gate: objectives-met, result: fail, message: timed out}

  - name: and a metric that was never queried
    environment: prod
    object: *cart
    expect: {allowed: false, gate: objectives-met, result: fail, message: not been queried}
