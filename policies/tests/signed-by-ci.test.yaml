policies: [../signed-by-ci.yaml]
cases:
  - name: a signed image passes
    environment: prod
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: ImageFacts
        spec:
          image: signed.example/shop/cart:1.4.2
          signedBy: [ci]
    object: &cart
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: cart}
      spec:
        selector: {matchLabels: {app: cart}}
        template:
          metadata: {labels: {app: cart}}
          spec:
            containers: [{name: app, image: "signed.example/shop/cart:1.4.2"}]
    expect: {allowed: true, gate: signed-by-ci, result: pass}

  - name: an unsigned one does not
    environment: prod
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: ImageFacts
        spec:
          image: signed.example/shop/cart:1.4.2
    object: *cart
    expect: {allowed: false, gate: signed-by-ci, result: fail}

  - name: nor does another signer's
    environment: prod
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: ImageFacts
        spec:
          image: signed.example/shop/cart:1.4.2
          signedBy: [vendor]
    object: *cart
    expect: {allowed: false, gate: signed-by-ci, result: fail}

  - name: a dead registry is an error
    environment: prod
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: ImageFacts
        spec:
          image: signed.example/shop/cart:1.4.2
          unreachable: true
    object: *cart
    expect: {allowed: false, gate: signed-by-ci, result: error, message: cannot reach the registry}
