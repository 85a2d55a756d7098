apiVersion: fleet.cattle.io/v1alpha1
kind: ClusterRegistrationToken
metadata: {name: new}
spec: {ttl: 24h}
---
apiVersion: fleet.cattle.io/v1alpha1
kind: ClusterRegistration
metadata: {name: berlin}
spec:
  clientID: berlin
  clientRandom: "11111111111111111111111111111111"
  clusterLabels: {region: eu}
---
apiVersion: fleet.cattle.io/v1alpha1
kind: GitRepoRestriction
metadata: {name: own-host}
allowedRepoPatterns: ['^https://git\.example\.com/']
defaultServiceAccount: deployer
---
apiVersion: fleet.cattle.io/v1alpha1
kind: BundleNamespaceMapping
metadata: {name: shared}
bundleSelector: {matchLabels: {shared: "true"}}
namespaceSelector: {matchLabels: {region: eu}}
