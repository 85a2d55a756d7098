policies: [../built-from-main.yaml, ../signed-by-ci.yaml]
cases:
  - name: a build of main passes
    environment: prod
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: ImageFacts
        spec:
          image: signed.example/shop/cart:1.4.2
          signedBy: [ci]
          attestations:
            - trust: ci
              predicateType: https://slsa.dev/provenance/v1
              predicate:
                buildDefinition:
                  externalParameters:
                    workflow: {repository: "https://github.com/example/cart", ref: refs/heads/main}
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
    expect: {allowed: true, gate: built-from-main, result: pass}

  - name: a branch does not
    environment: prod
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: ImageFacts
        spec:
          image: signed.example/shop/cart:1.4.2
          signedBy: [ci]
          attestations:
            - trust: ci
              predicateType: https://slsa.dev/provenance/v1
              predicate:
                buildDefinition:
                  externalParameters:
                    workflow: {repository: "https://github.com/example/cart", ref: refs/heads/fix}
    object: *cart
    expect: {allowed: false, gate: built-from-main, result: fail, message: cart:1.4.2}

  - name: nor does main of a fork
    environment: prod
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: ImageFacts
        spec:
          image: signed.example/shop/cart:1.4.2
          signedBy: [ci]
          attestations:
            - trust: ci
              predicateType: https://slsa.dev/provenance/v1
              predicate:
                buildDefinition:
                  externalParameters:
                    workflow: {repository: "https://github.com/example-fork/cart", ref: refs/heads/main}
    object: *cart
    expect: {allowed: false, gate: built-from-main, result: fail, message: cart:1.4.2}

  - name: nor an image without provenance
    environment: prod
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: ImageFacts
        spec:
          image: signed.example/shop/cart:1.4.2
          signedBy: [ci]
    object: *cart
    expect: {allowed: false, gate: built-from-main, result: fail, message: cart:1.4.2}
