#!/usr/bin/env bash
# Runs every test, after installing the programs that they need.
#
#   scripts/test.sh [ARGUMENT...]    arguments go to `cargo test`
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

# shellcheck disable=SC2119  # no arguments means every program
have_tools || echo "The tests that need those programs will fail." >&2

# Unless the caller picks targets, leave out examples and doctests, which hold no test.
[[ " $* " =~ \ --(test|lib|bin) ]] || set -- --tests "$@"
# The servers and kubectl are Go programs, which by default spend much of the run collecting garbage.
export GOGC=${GOGC:-400} GOMEMLIMIT=${GOMEMLIMIT:-1500MiB}
# Cluster tests mostly wait, so even two cores can run several at once.
RUST_TEST_THREADS=${RUST_TEST_THREADS:-4} cargo test --locked --workspace --no-fail-fast "$@"
