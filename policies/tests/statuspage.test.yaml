policies: [../statuspage.yaml]
cases:
  - name: a minor incident passes
    environment: prod
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: HttpCheck
        metadata: {name: statuspage, namespace: platform-policies}
        spec: {url: "https://statuspage.example.com", expression: "true"}
        status: {passed: true, value: [Slow search]}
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
    expect: {allowed: true, gate: statuspage, result: pass}

  - name: a major one closes it
    environment: prod
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: HttpCheck
        metadata: {name: statuspage, namespace: platform-policies}
        spec: {url: "https://statuspage.example.com", expression: "true"}
        status: {passed: false, value: [Checkout is down]}
    object: *cart
    expect: {allowed: false, gate: statuspage, result: fail, message: Checkout is down}

  - name: so does a page that does not answer
    environment: prod
    at: 2027-01-11T12:00:00Z
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: HttpCheck
        metadata: {name: statuspage, namespace: platform-policies}
        spec: {url: "https://statuspage.example.com", expression: "true"}
        status: {reason: no answer within 10 seconds}
    object: *cart
    expect: {allowed: false, gate: statuspage, result: fail, message: no answer within 10 seconds}
