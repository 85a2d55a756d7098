#!/usr/bin/env bash
# Measures Tidegate against OPA and ValidatingAdmissionPolicy.
#
#   scripts/bench.sh [PART...]    api, cpu or scale; by default all
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/tools.sh etcd kube-apiserver kube-controller-manager kube-scheduler kubectl opa
export MIMALLOC_ALLOW_THP=0 # as in the image
PATH=$PATH:$PWD/.tools/bin cargo bench --locked --workspace --bench peers -- "$@"
