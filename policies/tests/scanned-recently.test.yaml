policies: [../scanned-recently.yaml, ../signed-by-ci.yaml]
cases:
  - name: a scan of six days ago passes
    environment: prod
    at: 2026-01-11T10:00:00Z
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: ImageFacts
        spec:
          image: signed.example/shop/cart:1.4.2
          signedBy: [ci]
          attestations:
            - trust: ci
              predicateType: https://cosign.sigstore.dev/attestation/vuln/v1
              predicate:
                metadata: {scanFinishedOn: "2026-01-05T10:00:00Z"}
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
    expect: {allowed: true, gate: scanned-recently, result: pass}

  - name: one of eight days ago does not
    environment: prod
    at: 2026-01-13T10:00:00Z
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: ImageFacts
        spec:
          image: signed.example/shop/cart:1.4.2
          signedBy: [ci]
          attestations:
            - trust: ci
              predicateType: https://cosign.sigstore.dev/attestation/vuln/v1
              predicate:
                metadata: {scanFinishedOn: "2026-01-05T10:00:00Z"}
    object: *cart
    expect: {allowed: false, gate: scanned-recently, result: fail, message: cart:1.4.2}

  - name: nor does an image without a scan
    environment: prod
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: ImageFacts
        spec:
          image: signed.example/shop/cart:1.4.2
          signedBy: [ci]
    object: *cart
    expect: {allowed: false, gate: scanned-recently, result: fail, message: cart:1.4.2}
