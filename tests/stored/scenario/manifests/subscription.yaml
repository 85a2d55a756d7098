apiVersion: kardinal.io/v1alpha1
kind: Subscription
metadata: {name: cart}
spec:
  pipeline: cart
  type: image
  image: {registry: "http://127.0.0.1:9872/cart", tagFilter: '^1\.'}
