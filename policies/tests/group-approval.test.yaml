# The hash is the one that `tidegate check` prints when it denies the object.
policies: [../group-approval.yaml]
cases:
  - name: someone outside the group does not open it
    environment: prod
    at: 2027-01-08T12:00:00Z
    as: dev
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: Approval
        metadata: {name: ann}
        spec:
          change: "23ef4afe5008e414aa1a9b761d256844c38baa8f"
          expiresAt: "2027-01-09T12:00:00Z"
          user: ann
          reason: Reviewed
          groups: [developers]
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
    expect: {allowed: false, gate: group-approval, result: fail}

  - name: a release manager opens it
    environment: prod
    at: 2027-01-08T12:00:00Z
    as: dev
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: Approval
        metadata: {name: ann}
        spec:
          change: "23ef4afe5008e414aa1a9b761d256844c38baa8f"
          expiresAt: "2027-01-09T12:00:00Z"
          user: ann
          reason: Reviewed
          groups: [release-managers]
    object: *cart
    expect: {allowed: true, gate: group-approval, result: pass}

  - name: a release manager cannot approve their own release
    environment: prod
    at: 2027-01-08T12:00:00Z
    as: ann
    facts:
      - apiVersion: tidegate.io/v1alpha1
        kind: Approval
        metadata: {name: ann}
        spec:
          change: "23ef4afe5008e414aa1a9b761d256844c38baa8f"
          expiresAt: "2027-01-09T12:00:00Z"
          user: ann
          reason: Reviewed
          groups: [release-managers]
    object: *cart
    expect: {allowed: false, gate: group-approval, result: fail}
