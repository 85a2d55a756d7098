# A Job that hangs holds its resources for ever, and can keep its CronJob from running again.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: job-deadline
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
spec:
  match:
    kinds: [Job.batch, CronJob.batch]
  variables:
    - name: job
      expression: "release.kind == 'CronJob' ? object.spec.jobTemplate.spec : object.spec"
  expression: has(variables.job.activeDeadlineSeconds)
  message: Set activeDeadlineSeconds in the Job's spec
