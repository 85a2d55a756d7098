# No production releases over the turn of the year. For a single freeze, use tidegate freeze.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: holiday-freeze
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  variables:
    # The month and day as one number: 1220 is 20 December. getMonth counts from 0.
    - name: date
      expression: (now.getMonth('UTC') + 1) * 100 + now.getDate('UTC')
  expression: variables.date > 102 && variables.date < 1220
  message: Production is frozen from 20 December to 2 January
