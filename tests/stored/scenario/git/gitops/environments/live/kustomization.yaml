namespace: live
resources: [../../base]
