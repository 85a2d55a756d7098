apiVersion: options.keptn.sh/v1alpha1
kind: KeptnConfig
metadata: {name: options}
spec: {keptnAppCreationRequestTimeoutSeconds: 3600, observabilityTimeout: 10m}
