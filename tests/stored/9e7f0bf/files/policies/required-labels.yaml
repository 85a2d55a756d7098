# Every workload says what it is and who owns it, for paging and for cost reports.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: required-labels
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
spec:
  match: {}
  variables:
    - name: missing
      expression: |
        ['app.kubernetes.io/name', 'team']
          .filter(key, object.metadata.?labels[key].orValue('') == '')
  expression: variables.missing.size() == 0
  message: Workloads need the labels app.kubernetes.io/name and team
  messageExpression: "'Add these labels: ' + variables.missing.join(', ')"
