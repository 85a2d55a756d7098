policies: [policies/no-weekend.yaml]
cases:
  - name: a wrong expectation
    object: cart.yaml
    environment: prod
    at: 2027-01-09T12:00:00Z
    expect: {allowed: true}
