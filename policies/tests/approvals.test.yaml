# The hash is the one that `tidegate check` prints when it denies the object.
policies: [../approvals.yaml]
cases:
  - name: without an approval it is closed
    environment: prod
    at: 2027-01-08T12:00:00Z
    as: dev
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
    expect: {allowed: false, gate: approvals, result: fail}

  - name: a second person opens it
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
    object: *cart
    expect: {allowed: true, gate: approvals, result: pass}

  - name: the releaser does not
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
    object: *cart
    expect: {allowed: false, gate: approvals, result: fail}

  - name: other content stays closed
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
                image: registry.example.com/shop/cart:1.4.3
    expect: {allowed: false, gate: approvals, result: fail}

  - name: an approval expires
    environment: prod
    at: 2027-01-09T12:00:00Z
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
    object: *cart
    expect: {allowed: false, gate: approvals, result: fail}

  - name: a rejection withdraws it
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
      - apiVersion: tidegate.io/v1alpha1
        kind: Approval
        metadata: {name: bob}
        spec:
          change: "23ef4afe5008e414aa1a9b761d256844c38baa8f"
          expiresAt: "2027-01-09T12:00:00Z"
          user: bob
          rejected: true
          reason: Not during the sale
    object: *cart
    expect: {allowed: false, gate: approvals, result: fail}
