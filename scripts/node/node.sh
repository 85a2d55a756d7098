#!/usr/bin/env bash
# A one-node cluster that really runs Pods (control plane + containerd + kubelet +
# kube-proxy), sealed in its own network, mount, PID, UTS, IPC and cgroup
# namespaces. The network namespace has no uplink. Needs root and cgroup v1.
#
#   node.sh up DIR
#   node.sh exec DIR COMMAND...      run inside, with KUBECONFIG set
#   node.sh image DIR NAME ROOTFS [ENTRYPOINT...]   import a directory as an image
#   node.sh down DIR
#
# check.sh lists the programs that it needs.
set -euo pipefail

die() { echo "node: $*" >&2; exit 1; }
(($# >= 2)) || die "usage: $0 up|down|exec|image DIR ..."
self=$(realpath "$0") verb=$1 dir=$(realpath -m "$2")
shift 2
node_ip=10.244.0.1
controllers=(cpu cpuacct cpuset memory devices freezer blkio pids systemd unified)

running() { [[ -f $dir/init.pid ]] && grep -qsF -- "$dir" "/proc/$(<"$dir/init.pid")/cmdline"; }

inside() {
  running || die "not running in $dir"
  nsenter -t "$(<"$dir/init.pid")" -n -m -p -u -i --wd="$PWD" \
    env KUBECONFIG="$dir/cp/kubeconfig" KUBECACHEDIR="$dir/cp/cache" "$@"
}

retry() { for _ in {1..600}; do "$@" >/dev/null 2>&1 && return; sleep 0.2; done; die "gave up on: $*"; }

import_image() { # NAME ROOTFS [ENTRYPOINT...]; runs inside
  local name=$1 rootfs=$2 tmp
  shift 2
  tmp=$(mktemp -d -p "$dir")
  tar -C "$rootfs" -cf "$tmp/layer.tar" .
  jq -n --arg id "sha256:$(sha256sum <"$tmp/layer.tar" | cut -d' ' -f1)" \
    --arg arch "$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')" \
    '{architecture: $arch, os: "linux", rootfs: {type: "layers", diff_ids: [$id]},
      config: {User: "65532:65532", Env: ["PATH=/bin"], Entrypoint: $ARGS.positional}}' --args -- "$@" >"$tmp/config.json"
  jq -n --arg name "$name" '[{Config: "config.json", RepoTags: [$name], Layers: ["layer.tar"]}]' >"$tmp/manifest.json"
  tar -C "$tmp" -c manifest.json config.json layer.tar | ctr -n k8s.io images import -
  rm -r "$tmp"
}

# A child of the caller's own cgroup in each hierarchy, so its limits still apply.
make_cgroups() {
  local c key parent group
  : >"$dir/cgroups"
  for c in "${controllers[@]}"; do
    case $c in systemd) key=name=systemd ;; unified) key= ;; *) key=$c ;; esac
    parent=/sys/fs/cgroup/$c$(awk -F: -v k="$key" '$2 == k {print $3}' /proc/self/cgroup)
    group=${parent%/}/testnode-$$
    mkdir "$group"
    echo "$group" >>"$dir/cgroups"
    if [[ $c == cpuset ]]; then
      cat "$parent/cpuset.cpus" >"$group/cpuset.cpus"
      cat "$parent/cpuset.mems" >"$group/cpuset.mems"
    fi
  done
}

private_mounts() {
  local c d kv
  mount --make-rshared / # among this namespace's own mounts; unshare cut the tie to the host
  for d in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$d"; done
  mount -t sysfs -o ro sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  for c in "${controllers[@]}"; do
    mkdir "/sys/fs/cgroup/$c"
    case $c in
      unified) mount -t cgroup2 cgroup2 /sys/fs/cgroup/unified ;;
      systemd) mount -t cgroup -o none,name=systemd cgroup /sys/fs/cgroup/systemd ;;
      *) mount -t cgroup -o "$c" cgroup "/sys/fs/cgroup/$c" ;;
    esac
  done
  # The kubelet writes these host-wide sysctls at start. Show it plain files that
  # hold the values it wants, so the real ones stay as they are.
  for d in vm kernel fs; do mount --bind -o ro "/proc/sys/$d" "/proc/sys/$d"; done
  for kv in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1; do
    d=$(mktemp -p /run)
    echo "${kv#*=}" >"$d"
    mount --bind "$d" "/proc/sys/${kv%=*}"
  done
}

write_configs() {
  mkdir -p "$dir/cni"
  cat >"$dir/cni/10-test.conflist" <<EOF
{"cniVersion": "0.4.0", "name": "test", "plugins": [{"type": "bridge", "bridge": "cni0",
  "isDefaultGateway": true, "hairpinMode": true, "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}
EOF
  cat >"$dir/containerd.toml" <<EOF
version = 2
root = "$dir/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
restrict_oom_score_adj = true # never ask for a lower OOM score than our own
disable_apparmor = true
disable_hugetlb_controller = true
cni = { bin_dir = "${CNI_BIN:-/usr/lib/cni}", conf_dir = "$dir/cni" }
EOF
  cat >"$dir/kubelet.yaml" <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: $node_ip
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
protectKernelDefaults: true
oomScoreAdj: 0
maxOpenFiles: $(ulimit -Hn)
failSwapOn: false
makeIPTablesUtilChains: false
resolvConf: ""
volumePluginDir: /var/lib/kubelet/volume-plugins
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
EOF
}

init() { # PID 1 of the namespaces: when it dies, the kernel ends all the rest
  private_mounts
  hostname testnode
  ip link set lo up
  ip link add cni0 address 02:00:00:00:00:01 type bridge
  ip addr add "$node_ip/24" dev cni0
  ip link set cni0 up
  ip route add 10.96.0.0/16 dev cni0
  write_configs
  containerd --config "$dir/containerd.toml" >"$dir/containerd.log" 2>&1 &
  "${self%/*}/control-plane.sh" "$dir/cp" "$node_ip"
  export KUBECONFIG=$dir/cp/kubeconfig KUBECACHEDIR=$dir/cp/cache
  retry ctr version
  install -D "$(command -v busybox)" /run/rootfs/bin/sleep
  import_image localhost/pause:1 /run/rootfs /bin/sleep 2147483647
  kubelet --config "$dir/kubelet.yaml" --kubeconfig "$KUBECONFIG" --node-ip "$node_ip" \
    --root-dir "$dir/kubelet" >"$dir/kubelet.log" 2>&1 &
  kube-proxy --kubeconfig "$KUBECONFIG" --proxy-mode nftables --cluster-cidr 10.244.0.0/24 \
    --conntrack-max-per-core 0 --oom-score-adj 0 >"$dir/kube-proxy.log" 2>&1 &
  retry kubectl get serviceaccount default
  retry kubectl wait --for=condition=Ready node/testnode --timeout=0
  touch "$dir/ready"
  while :; do sleep 3600 & wait $!; done
}

down() {
  local group
  if running; then kill -KILL "$(<"$dir/init.pid")"; fi
  if [[ -f $dir/cgroups ]]; then
    while read -r group; do
      [[ ! -d $group ]] || retry find "$group" -depth -type d -exec rmdir {} +
    done <"$dir/cgroups"
  fi
  rm -f "$dir"/{cgroups,init.pid,ready}
}

up() {
  ! running || die "already running in $dir"
  down
  rm -rf "$dir/containerd" "$dir/kubelet"
  mkdir -p "$dir"
  trap down EXIT
  make_cgroups
  (
    while read -r group; do echo "$BASHPID" >"$group/cgroup.procs"; done <"$dir/cgroups"
    exec setsid unshare --net --mount --pid --uts --ipc --cgroup --mount-proc --kill-child "$self" init "$dir"
  ) </dev/null >"$dir/init.log" 2>&1 &
  local outer=$!
  retry pgrep -P "$outer"
  pgrep -P "$outer" >"$dir/init.pid"
  until [[ -f $dir/ready ]]; do
    running || { tail "$dir/init.log" >&2; die "start failed, see $dir/*.log"; }
    sleep 0.2
  done
  trap - EXIT
}

case $verb in
  up | down) "$verb" ;;
  exec) inside "$@" ;;
  image) inside "$self" import "$dir" "$@" ;;
  import) import_image "$@" ;;
  init) [[ $$ == 1 ]] || die "init is internal"; init ;;
  *) die "unknown verb $verb" ;;
esac
