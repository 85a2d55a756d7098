defaultNamespace: store
