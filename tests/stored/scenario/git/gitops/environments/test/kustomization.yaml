namespace: test
resources: [../../base]
