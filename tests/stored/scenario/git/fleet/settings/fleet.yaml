defaultNamespace: store
correctDrift: {enabled: true}
imageScans:
  - image: http://127.0.0.1:9872/cart
    tagName: cart
    interval: 5s
    policy: {semver: {range: ^1}}
