policies: [../servicenow.yaml]
cases:
  - name: a change that may be implemented passes
    environment: prod
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: HttpCheck
        metadata: {name: servicenow, namespace: platform-policies}
        spec: {url: "https://servicenow.example.com", expression: "true"}
        status: {passed: true, value: [CHG0030001]}
    object: &cart
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: cart, annotations: {example.com/change: CHG0030001}}
      spec:
        selector: {matchLabels: {app: cart}}
        template:
          metadata: {labels: {app: cart}}
          spec:
            containers:
              - name: app
                image: registry.example.com/shop/cart:1.4.2
    expect: {allowed: true, gate: servicenow, result: pass}

  - name: any other is denied
    environment: prod
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: HttpCheck
        metadata: {name: servicenow, namespace: platform-policies}
        spec: {url: "https://servicenow.example.com", expression: "true"}
        status: {passed: true, value: [CHG0030002]}
    object: *cart
    expect: {allowed: false, gate: servicenow, result: fail, message: must name a change request}

  - name: so is a release that names none
    environment: prod
    at: 2027-01-11T12:00:00Z
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: HttpCheck
        metadata: {name: servicenow, namespace: platform-policies}
        spec: {url: "https://servicenow.example.com", expression: "true"}
        status: {passed: true, value: [CHG0030001]}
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
    expect: {allowed: false, gate: servicenow, result: fail, message: must name a change request}
