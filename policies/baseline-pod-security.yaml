# The baseline Pod Security Standard of Kubernetes 1.34, judged on the workload. Pod Security admission
# refuses only its Pods, after the deploy has seemed to succeed.
#
# To spare images from one control, list them under params.exclude. An entry may end in *. A field of
# the Pod itself is spared when all of its images are. To spare a whole workload, write a GateException.
apiVersion: kardinal.io/v1alpha1
kind: PolicyGate
metadata:
  labels:
    kardinal.io/scope: org
  name: baseline-pod-security
  namespace: platform-policies
spec:
  validations:
  - expression: |-
      (!release.podSpec.?securityContext.windowsOptions.hostProcess.orValue(false) ||
       size(variables.spared.hostProcess) == size(release.containers)) &&
      release.containers.all(c,
        !c.?securityContext.windowsOptions.hostProcess.orValue(false) ||
        c.name in variables.spared.hostProcess)
    message: remove hostProcess
  - expression: |-
      (!release.podSpec.?hostNetwork.orValue(false) ||
       size(variables.spared.hostNamespaces) == size(release.containers)) &&
      (!release.podSpec.?hostPID.orValue(false) ||
       size(variables.spared.hostNamespaces) == size(release.containers)) &&
      (!release.podSpec.?hostIPC.orValue(false) ||
       size(variables.spared.hostNamespaces) == size(release.containers))
    message: remove hostNetwork, hostPID and hostIPC
  - expression: |-
      release.containers.all(c,
        !c.?securityContext.privileged.orValue(false) ||
        c.name in variables.spared.privileged)
    message: remove privileged
  - expression: |-
      release.containers.all(c,
        c.?securityContext.capabilities.add.orValue([]).all(name,
          name in ['AUDIT_WRITE', 'CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'FSETID', 'KILL', 'MKNOD', 'NET_BIND_SERVICE', 'SETFCAP', 'SETGID', 'SETPCAP', 'SETUID', 'SYS_CHROOT'] ||
          c.name in variables.spared.capabilities))
    message: add no capability beyond a runtime's default ones
  - expression: |-
      release.podSpec.?volumes.orValue([]).all(v,
        !has(v.hostPath) ||
        size(variables.spared.hostPathVolumes) == size(release.containers))
    message: remove hostPath volumes
  - expression: |-
      release.containers.all(c,
        c.?ports.orValue([]).all(p,
          p.?hostPort.orValue(0) == 0 || c.name in variables.spared.hostPorts))
    message: remove hostPort
  - expression: |-
      release.containers.all(c,
        [?c.?livenessProbe, ?c.?readinessProbe, ?c.?startupProbe, ?c.?lifecycle.postStart, ?c.?lifecycle.preStop].all(a,
          a.?httpGet.host.or(a.?tcpSocket.host).orValue('') == '' ||
          c.name in variables.spared.hostProbes))
    message: remove host from probes and hooks
  - expression: |-
      (release.podSpec.?securityContext.appArmorProfile.type.orValue('') in ['', 'RuntimeDefault', 'Localhost'] ||
       size(variables.spared.appArmor) == size(release.containers)) &&
      release.containers.all(c,
        c.?securityContext.appArmorProfile.type.orValue('') in ['', 'RuntimeDefault', 'Localhost'] ||
        c.name in variables.spared.appArmor) &&
      object.metadata.?annotations.orValue({}).all(key, profile,
        !key.startsWith('container.apparmor.security.beta.kubernetes.io/') || profile in ['', 'runtime/default'] || profile.startsWith('localhost/') ||
        size(variables.spared.appArmor) == size(release.containers))
    message: remove the Unconfined AppArmor profile
  - expression: |-
      (release.podSpec.?securityContext.seLinuxOptions.type.orValue('') in ['', 'container_t', 'container_init_t', 'container_kvm_t', 'container_engine_t'] ||
       size(variables.spared.seLinux) == size(release.containers)) &&
      (release.podSpec.?securityContext.seLinuxOptions.user.orValue('') == '' ||
       size(variables.spared.seLinux) == size(release.containers)) &&
      (release.podSpec.?securityContext.seLinuxOptions.role.orValue('') == '' ||
       size(variables.spared.seLinux) == size(release.containers)) &&
      release.containers.all(c,
        c.?securityContext.seLinuxOptions.type.orValue('') in ['', 'container_t', 'container_init_t', 'container_kvm_t', 'container_engine_t'] ||
        c.name in variables.spared.seLinux) &&
      release.containers.all(c,
        c.?securityContext.seLinuxOptions.user.orValue('') == '' ||
        c.name in variables.spared.seLinux) &&
      release.containers.all(c,
        c.?securityContext.seLinuxOptions.role.orValue('') == '' ||
        c.name in variables.spared.seLinux)
    message: remove custom SELinux options
  - expression: |-
      release.containers.all(c,
        c.?securityContext.procMount.orValue('Default') == 'Default' ||
        c.name in variables.spared.procMount)
    message: remove procMount
  - expression: |-
      (release.podSpec.?securityContext.seccompProfile.type.orValue('') in ['', 'RuntimeDefault', 'Localhost'] ||
       size(variables.spared.seccomp) == size(release.containers)) &&
      release.containers.all(c,
        c.?securityContext.seccompProfile.type.orValue('') in ['', 'RuntimeDefault', 'Localhost'] ||
        c.name in variables.spared.seccomp)
    message: remove the Unconfined seccomp profile
  - expression: |-
      release.podSpec.?securityContext.sysctls.orValue([]).all(s,
        s.name in ['kernel.shm_rmid_forced', 'net.ipv4.ip_local_port_range', 'net.ipv4.ip_unprivileged_port_start', 'net.ipv4.ping_group_range', 'net.ipv4.tcp_syncookies', 'net.ipv4.ip_local_reserved_ports', 'net.ipv4.tcp_fin_timeout', 'net.ipv4.tcp_keepalive_intvl', 'net.ipv4.tcp_keepalive_probes', 'net.ipv4.tcp_keepalive_time', 'net.ipv4.tcp_rmem', 'net.ipv4.tcp_wmem'] ||
        size(variables.spared.sysctls) == size(release.containers))
    message: remove unsafe sysctls
  mode: enforce
  rollbacks: allow
  overridable: true
  variables:
  - name: spared
    expression: |-
      params.exclude.transformMap(control, images,
        release.containers.filter(c, images.exists(i,
          i.endsWith('*') ? c.image.startsWith(i.substring(0, size(i) - 1)) : c.image == i)).map(c, c.name))
  params:
    exclude:
      appArmor: []
      capabilities: []
      hostNamespaces: []
      hostPathVolumes: []
      hostPorts: []
      hostProbes: []
      hostProcess: []
      privileged: []
      procMount: []
      seLinux: []
      seccomp: []
      sysctls: []
  match:
    kinds:
    - Pod
