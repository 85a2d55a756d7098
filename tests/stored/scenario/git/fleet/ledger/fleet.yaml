defaultNamespace: store
dependsOn: [{name: store-settings}]
helm:
  releaseName: ledger
  values:
    cluster: ${ .ClusterName }
