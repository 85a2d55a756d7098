apiVersion: v1
kind: ConfigMap
metadata: {name: catalog}
data: {currency: EUR}
