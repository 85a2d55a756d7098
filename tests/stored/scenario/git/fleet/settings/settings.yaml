apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  cart: 1.0.0 # {"$imagescan": "cart:tag"}
