#!/usr/bin/env bash
# Measures Tidegate against OPA, regorus and ValidatingAdmissionPolicy.
#
#   scripts/bench.sh [PART...]    cpu, api, scale or check; by default all
#
# BENCH_BASELINE may name an earlier release's binary, by its full path, to compare with.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

scripts/tools.sh etcd kube-apiserver kube-controller-manager kube-scheduler kubectl opa
rivals=$PWD/target/rivals
cargo build --locked --release --manifest-path benches/.rivals/Cargo.toml --target-dir "$rivals"
BENCH_RIVALS=$rivals/release/tidegate-rivals cargo bench --locked --workspace --bench peers -- "$@"
