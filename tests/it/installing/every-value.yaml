# Every key differs from its default.
image: registry.invalid/platform/tidegate@sha256:0123
imagePullSecrets: [pull, "007"]
modules: [lifecycle, staging, fleet]
policyNamespaces: [policies, security]
defaultEnvironment: "no"
maxMode: warn
maxOverride: 1h30m
maxStaleness: 90s
soakRetention: 48h
record:
  retention: 720h
  annotations: [example.com/change, example.com/pull-request]
  receivers:
    - {format: slack, secretName: chat, types: [freeze, override], environments: [prod]}
    - {format: cloudevents, secretName: broker}
restartAnnotations: [example.com/restarted]
toolUsers: ["reloader=system:serviceaccount:ops:reloader", "flagger=flagger"]
exemptUsers: [system:kube-controller-manager]
extraExemptUsers: ["system:serviceaccount:backup:*", "o'neil \"ops\" <a&b> \\ é"]
exemptNamespaces: [kube-system, cilium, "mesh-*"]
extraKinds:
  - {kind: ConfigMap, resource: configmaps}
  - {kind: Ingress, group: networking.k8s.io, resource: ingresses}
upstreams:
  - {environment: staging, secretName: staging-cluster}
  - {environment: test, secretName: test-cluster}
registries: {secretName: logins, caConfigMap: corp-ca}
allowedHosts: [prometheus.invalid, "*.git.invalid", 192.0.2.0/24, "2001:db8::/32"]
proxy: {url: "http://proxy.invalid:3128", noProxy: [corp.invalid, 192.0.2.0/24]}
staging: {waitImage: "wait:1", buildAgentImage: "agent:1", kanikoImage: "kaniko:1"}
certificate:
  certManager: false
  secretName: our-own
  caBundle: |
    -----BEGIN CERTIFICATE-----
    bm90IHJlYWQgYnkgdGhpcyB0ZXN0
    -----END CERTIFICATE-----
webhook:
  replicas: 3
  resources: {limits: {memory: 1Gi}}
webhookAccess:
  clientCaConfigMap: api-server-ca
  from: [{ipBlock: {cidr: 192.0.2.0/28}}]
evaluator:
  resources: {limits: null}
controller:
  replicas: 2
  resources: null
agent:
  resources: {limits: {memory: 2Gi}}
fleet:
  localAgent: true
  apiServerUrl: https://manager.invalid:6443
  apiServerCa: |
    -----BEGIN CERTIFICATE-----
    bm90IHJlYWQgYnkgdGhpcyB0ZXN0
    -----END CERTIFICATE-----
priorityClassName: ""
nodeSelector: {pool: system}
tolerations: [{key: dedicated, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]
podAnnotations: {prometheus.io/scrape: "true"}
logLevel: debug
otlpEndpoint: http://collector.invalid:4318
lifecycle: {sharedNamespace: keptn-system, denoImage: "deno:1", pythonImage: "python:1", promotionTasks: true}
