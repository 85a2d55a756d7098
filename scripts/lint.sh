#!/usr/bin/env bash
# Checks formatting, clippy's lints, every shell script and the dashboard's page.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

cargo fmt --all --check
rustfmt --edition 2024 --check benches/.rivals/src/main.rs fuzz/fuzz_targets/*.rs
cargo clippy --locked --workspace --all-targets -- -D warnings

scripts=()
while IFS= read -r -d '' file; do
  [[ -f $file ]] || continue
  if [[ $file == *.sh ]] || head -n 1 "$file" | grep -qE '^#!.*[/ ](ba)?sh$'; then
    scripts+=("$file")
  fi
done < <(git ls-files -z --cached --others --exclude-standard)
scripts/tools.sh shellcheck
shellcheck --external-sources "${scripts[@]}"

if have_tools deno; then
  cd crates/ui/src/web
  export DENO_NO_UPDATE_CHECK=1
  deno fmt --check
  deno lint
  deno check main.js
else
  left_out "the checks of the dashboard's page, which need deno"
fi
