#!/usr/bin/env bash
# Starts each target's corpus from the CEL examples in the docs and tests.
set -euo pipefail
cd "$(dirname "$0")"

examples() {
  sed -n 's|  *// .*||p' ../docs/reference/cel.md
  sed -e '/^#/d' -e 's/^error: //' ../tests/it/language/kubernetes.txt
}

quoted() {
  examples | grep -o "'[^']*'" | sed -e "s/'//g" -e 's/\\\\/\\/g' | sort -u
}

# Writes each line of the input to its own file.
seed() {
  local line count=0
  mkdir -p ".package/corpus/$1"
  while IFS= read -r line; do
    count=$((count + 1))
    printf '%s' "$line" >".package/corpus/$1/seed-$count"
  done
}

examples | seed expression
for target in literals pattern names; do
  quoted | seed "$target"
done
{
  cat ../crates/admission/src/evaluator/reading/update.json
  printf '%s\n' '{"a":[{"k:{\"b\":1}":{}},-1.5e3],"b":"\u00e9\n","b":null}'
} | seed json
