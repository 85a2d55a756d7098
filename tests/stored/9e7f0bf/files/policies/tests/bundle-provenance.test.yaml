policies: [../bundle-provenance.yaml]
cases:
  - name: a commit and a run pass
    environment: prod
    object:
      apiVersion: kardinal.io/v1alpha1
      kind: Bundle
      metadata: {name: cart-1-4-2}
      spec:
        type: image
        pipeline: cart
        images: [{repository: registry.example.com/shop/cart, tag: 1.4.2}]
        provenance:
          commitSHA: 3f9c2ab13f9c2ab13f9c2ab13f9c2ab13f9c2ab1
          ciRunURL: https://ci.example.com/runs/81
    expect: {allowed: true, gate: bundle-provenance, result: pass}

  - name: another CI does not
    environment: prod
    object:
      apiVersion: kardinal.io/v1alpha1
      kind: Bundle
      metadata: {name: cart-1-4-2}
      spec:
        type: image
        pipeline: cart
        images: [{repository: registry.example.com/shop/cart, tag: 1.4.2}]
        provenance:
          commitSHA: 3f9c2ab13f9c2ab13f9c2ab13f9c2ab13f9c2ab1
          ciRunURL: https://ci.example.net/runs/81
    expect: {allowed: false, gate: bundle-provenance, result: fail, message: ciRunURL}

  - name: nor does no provenance
    environment: prod
    object:
      apiVersion: kardinal.io/v1alpha1
      kind: Bundle
      metadata: {name: cart-1-4-2}
      spec:
        type: image
        pipeline: cart
        images: [{repository: registry.example.com/shop/cart, tag: 1.4.2}]
    expect: {allowed: false, gate: bundle-provenance, result: fail}
