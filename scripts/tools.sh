#!/usr/bin/env bash
# Installs the programs that are not on PATH into .tools/bin, without root.
#
#   scripts/tools.sh [PROGRAM...]    by default, all of them
#
# Exits 1, naming what is still missing and how to get it, if it cannot.
set -euo pipefail

# ORIGIN, PACKAGE, then the programs that it brings. Debian supplies what conda-forge lacks.
packages=(
  "conda kubernetes-server=1.34.3 kube-apiserver kube-controller-manager kube-scheduler"
  "conda kubernetes-client=1.34.3 kubectl"
  "conda etcd=3.4.16 etcd"
  "conda deno=2.8.0 deno"
  "conda opa=1.17.0 opa"
  "conda kubernetes-helm=4.2.0 helm"
  "conda kustomize=5.8.1 kustomize"
  "conda gitea=1.25.5 gitea"
  "conda prometheus=2.34.0 prometheus"
  "conda cosign=3.0.4 cosign"
  "conda crane=0.21.6 crane"
  "conda postgresql=18.6 initdb postgres psql"
  "conda redis-server=8.8.0 redis-server redis-cli"
  "conda shellcheck=0.11.0 shellcheck"
  "conda jq=1.8.2 jq"
  "conda git=2.56.0 git"
  "conda curl=8.23.0 curl"
  "debian docker-registry docker-registry"
  "debian chromium-driver chromium chromedriver"
)

cd "$(dirname "$0")/.."
wanted=" $* "
missing=()
failed_origins=

on_path() {
  local found
  found=$(command -v "$1") && [[ ! $found -ef .tools/bin/$1 ]]
}

# shellcheck disable=SC2317,SC2329  # called as from_$1
from_conda() { # FOLDER PACKAGE=VERSION
  command -v micromamba >/dev/null || return 1
  echo "Installing $2 from conda-forge into .tools"
  micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "$2"
}

# shellcheck disable=SC2317,SC2329  # called as from_$1
from_debian() { # FOLDER PACKAGE PROGRAM...
  command -v apt-get >/dev/null || return 1
  echo "Unpacking Debian's $2 into .tools"
  scripts/unpack-deb.sh "$@"
}

# Each package has a folder of its own, so a changed pin is installed afresh
# and a package that this platform lacks does not hold up the others.
provide() { # ORIGIN PACKAGE PROGRAM ALL-ITS-PROGRAMS...
  local folder=${2/=/-}
  if [[ ! -e .tools/$folder/complete ]]; then
    rm -rf ".tools/$folder"
    "from_$1" "$PWD/.tools/$folder" "$2" "${@:4}" >&2 || return 1
    touch ".tools/$folder/complete"
  fi
  [[ -x .tools/$folder/bin/$3 ]] && mkdir -p .tools/bin && ln -sf "../$folder/bin/$3" .tools/bin/
}

for entry in "${packages[@]}"; do
  read -ra fields <<<"$entry"
  origin=${fields[0]} package=${fields[1]} programs=("${fields[@]:2}")
  available=true
  for program in "${programs[@]}"; do
    if (($# > 0)) && [[ $wanted != *" $program "* ]] || on_path "$program"; then
      continue
    fi
    if ! $available || ! provide "$origin" "$package" "$program" "${programs[@]}"; then
      available=false
      missing+=("$program")
      failed_origins+=" $origin"
    fi
  done
done

((${#missing[@]} == 0)) && exit
echo "Missing: ${missing[*]}. Put them on PATH, or run this again:" >&2
if [[ $failed_origins == *conda* ]]; then
  echo "- with micromamba installed (see mamba.readthedocs.io) and conda-forge in reach" >&2
fi
if [[ $failed_origins == *debian* ]]; then
  echo "- on Debian, with apt's sources in reach" >&2
fi
exit 1
