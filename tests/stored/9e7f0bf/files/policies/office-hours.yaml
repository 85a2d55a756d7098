# Production releases only while people are at work, and not late on a Friday.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: office-hours
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  timezone: Europe/Berlin
  variables:
    - name: closes
      expression: "schedule.dayOfWeek == 'Friday' ? 14 : 17"
  expression: '!schedule.isWeekend && schedule.hour >= 9 && schedule.hour < variables.closes'
  message: Deploy between 09:00 and 17:00 Berlin time, or 14:00 on Fridays
