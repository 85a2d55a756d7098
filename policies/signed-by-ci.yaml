# Production runs only what CI has signed. Put your registry and your cosign.pub in the ImageTrust
# below: an image outside its list counts as unsigned.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: signed-by-ci
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  match: {}
  expression: release.containers.all(c, image(c.image).isSigned('ci'))
  message: Production images must be signed by CI
---
apiVersion: tidegate.io/v1alpha1
kind: ImageTrust
metadata:
  name: ci
  namespace: platform-policies
spec:
  images: ["signed.example/**"]
  keys:
    - |
      -----BEGIN PUBLIC KEY-----
      MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEHfSyLYroK2JrYTSpaLtecgSKByXQ
      nrXASxGD0g5Hu8uwWDgrlggijUAyRUImzMPvBV/K3TVCV2nV/EHR4DBFsw==
      -----END PUBLIC KEY-----
