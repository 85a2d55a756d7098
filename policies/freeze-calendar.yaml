# No production releases during the events of a calendar. Paste your own in, or replace ical with
# the url or secretRef of a feed. Rollbacks pass.
apiVersion: kardinal.io/v1alpha1
kind: ChangeWindow
metadata:
  name: freeze-calendar
spec:
  type: calendar
  calendar:
    timezone: Europe/Berlin
    ical: |
      BEGIN:VCALENDAR
      VERSION:2.0
      PRODID:-//example.com//freezes//EN
      BEGIN:VEVENT
      UID:month-end@example.com
      SUMMARY:Month-end close
      DTSTART;VALUE=DATE:20260130
      RRULE:FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1
      END:VEVENT
      BEGIN:VEVENT
      UID:black-friday@example.com
      SUMMARY:Black Friday to Cyber Monday
      DTSTART;VALUE=DATE:20261127
      DURATION:P4D
      RRULE:FREQ=YEARLY;BYMONTH=11;BYDAY=FR;BYMONTHDAY=23,24,25,26,27,28,29
      END:VEVENT
      END:VCALENDAR
---
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: freeze-calendar
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
    kardinal.io/applies-to: prod
spec:
  expression: changewindow.isAllowed('freeze-calendar')
  message: Production follows the freeze calendar
