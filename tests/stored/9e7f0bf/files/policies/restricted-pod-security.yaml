# The restricted Pod Security Standard for Linux, judged on the workload: Pod Security Admission
# refuses only its pods, after the deploy has seemed to succeed. AppArmor is read from its field,
# not from the older annotations.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  name: restricted-pod-security
  namespace: platform-policies
  labels:
    kardinal.io/scope: org
spec:
  match: {}
  variables:
    - name: pod
      expression: release.podSpec.?securityContext.orValue({})
    - name: containers
      expression: release.containers.map(c, c.?securityContext.orValue({}))
    - name: both
      expression: variables.containers + [variables.pod]
    # Each piece of advice, and whether it is followed.
    - name: followed
      expression: |
        {
          'set allowPrivilegeEscalation: false':
            variables.containers.all(c, !c.?allowPrivilegeEscalation.orValue(true)),
          'set runAsNonRoot: true':
            variables.pod.?runAsNonRoot.orValue(true) && variables.containers.all(c,
              c.?runAsNonRoot.or(variables.pod.?runAsNonRoot).orValue(false)),
          'set seccompProfile.type: RuntimeDefault':
            variables.pod.?seccompProfile.type.orValue('') != 'Unconfined' &&
            variables.containers.all(c,
              c.?seccompProfile.type.or(variables.pod.?seccompProfile.type).orValue('')
                in ['RuntimeDefault', 'Localhost']),
          'drop ALL capabilities':
            variables.containers.all(c, 'ALL' in c.?capabilities.drop.orValue([])),
          'add no capability but NET_BIND_SERVICE':
            variables.containers.all(c,
              c.?capabilities.add.orValue([]).all(name, name == 'NET_BIND_SERVICE')),
          'remove privileged':
            variables.both.all(c,
              !c.?privileged.orValue(false) && !c.?windowsOptions.hostProcess.orValue(false)),
          'remove runAsUser: 0':
            variables.both.all(c, c.?runAsUser.orValue(1) != 0),
          'remove procMount':
            variables.containers.all(c, c.?procMount.orValue('Default') == 'Default'),
          'remove the Unconfined AppArmor profile':
            variables.both.all(c, c.?appArmorProfile.type.orValue('') != 'Unconfined'),
          'remove custom SELinux options':
            variables.both.all(c,
              c.?seLinuxOptions.user.orValue('') + c.?seLinuxOptions.role.orValue('') == '' &&
              c.?seLinuxOptions.type.orValue('')
                in ['', 'container_t', 'container_init_t', 'container_kvm_t', 'container_engine_t']),
          'remove unsafe sysctls':
            variables.pod.?sysctls.orValue([]).all(s, s.name in [
              'kernel.shm_rmid_forced', 'net.ipv4.ip_local_port_range',
              'net.ipv4.ip_local_reserved_ports', 'net.ipv4.ip_unprivileged_port_start',
              'net.ipv4.ping_group_range', 'net.ipv4.tcp_fin_timeout', 'net.ipv4.tcp_keepalive_intvl',
              'net.ipv4.tcp_keepalive_probes', 'net.ipv4.tcp_keepalive_time', 'net.ipv4.tcp_rmem',
              'net.ipv4.tcp_syncookies', 'net.ipv4.tcp_wmem']),
          'remove hostNetwork, hostPID and hostIPC':
            ['hostNetwork', 'hostPID', 'hostIPC'].all(key, !release.podSpec[?key].orValue(false)),
          'remove hostPort':
            release.containers.all(c, c.?ports.orValue([]).all(p, p.?hostPort.orValue(0) == 0)),
          'remove host from probes and hooks':
            release.containers.all(c,
              [?c.?livenessProbe, ?c.?readinessProbe, ?c.?startupProbe,
               ?c.?lifecycle.postStart, ?c.?lifecycle.preStop].all(action,
                action.?httpGet.host.orValue('') + action.?tcpSocket.host.orValue('') == '')),
          'remove hostPath and other unlisted volume types':
            release.podSpec.?volumes.orValue([]).all(volume, volume.all(key, key in [
              'name', 'configMap', 'csi', 'downwardAPI', 'emptyDir', 'ephemeral', 'image',
              'persistentVolumeClaim', 'projected', 'secret']))
        }
    - name: advice
      expression: variables.followed.filter(text, !variables.followed[text])
  expression: variables.advice.size() == 0
  message: Pods must meet the restricted Pod Security Standard
  messageExpression: "'For the restricted profile: ' + variables.advice.join('; ')"
