# Production releases only inside an agreed window, which can be edited without touching CEL.
apiVersion: kardinal.io/v1alpha1
kind: ChangeWindow
metadata:
  name: production-hours
spec:
  type: recurring
  reason: Monday to Thursday, 08:00 to 16:00 UTC
  schedule:
    timezone: UTC
    allowedDays: [Mon, Tue, Wed, Thu]
    allowedHours: "08:00-16:00"
---
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: change-window
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  expression: changewindow.isAllowed('production-hours')
  message: Production changes belong in the window production-hours
