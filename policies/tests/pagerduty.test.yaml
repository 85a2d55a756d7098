policies: [../pagerduty.yaml]
cases:
  - name: no incident passes
    environment: prod
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: HttpCheck
        metadata: {name: pagerduty, namespace: platform-policies}
        spec: {url: "https://pagerduty.example.com", expression: "true"}
        status: {passed: true, value: []}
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
    expect: {allowed: true, gate: pagerduty, result: pass}

  - name: an incident closes it, and waiting is no sure cure
    environment: prod
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: HttpCheck
        metadata: {name: pagerduty, namespace: platform-policies}
        spec: {url: "https://pagerduty.example.com", expression: "true"}
        status: {passed: false, value: [4711]}
    object: *cart
    expect: {allowed: false, gate: pagerduty, result: fail, message: "4711", opensAt: null}

  - name: a stale result closes it
    environment: prod
    at: 2027-01-11T12:00:00Z
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: HttpCheck
        metadata: {name: pagerduty, namespace: platform-policies}
        spec: {url: "https://pagerduty.example.com", expression: "true"}
        status: {passed: true, lastEvaluatedAt: "2027-01-11T11:56:59Z"}
    object: *cart
    expect: {allowed: false, gate: pagerduty, result: fail, message: stale}
