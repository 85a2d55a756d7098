# shellcheck shell=bash
# Carries out what jobs ask for by leaving files in the folder that it starts in.
set -u
shopt -s nullglob

# The cluster's own registry, which has no TLS and holds the layer cache.
registry=registry:5000

build() { # NAME
  local destination pod options=()
  destination=$(<"./$1.dest") || return
  [[ ! -s $1.dockerfile ]] || options+=("--dockerfile=$(<"./$1.dockerfile")")
  if [[ $destination == "$registry"/* ]]; then
    options+=("--insecure-registry=$registry" --cache=true "--cache-repo=$registry/cache")
  fi
  # Another runner may be building the same thing.
  pod=${1,,}
  pod=${pod//[^a-z0-9]/-}
  kubectl run "kaniko-${pod:0:40}-$RANDOM$RANDOM" "--image=$KANIKO_IMAGE" --restart=Never \
    --stdin --rm --pod-running-timeout=5m \
    -- --context=tar://stdin "--destination=$destination" "${options[@]}" <"./$1.tar.gz"
}

apply() {
  kubectl apply --filename "./$1.yaml"
}

run() {
  bash "./$1.sh"
}

# Callers wait for the last file, so the others are complete by then.
answer() { # ACTION NAME PREFIX
  "$1" "$2" >"$2.$3log" 2>&1
  echo "$?" >"$2.$3exitcode"
  rm -f -- "$2.processing"
  : >"$2.$3done"
}

take() { # SUFFIX ACTION PREFIX
  local trigger name
  for trigger in *."$1"; do
    name=${trigger%.*}
    rm -f -- "$name.$3done" "$name.$3exitcode"
    mv -- "$trigger" "$name.processing" || continue
    echo "$2 $name"
    answer "$2" "$name" "$3" </dev/null &
  done
}

trap 'exit 0' TERM INT
while true; do
  take request build ""
  take apply apply apply-
  take kubectl run kubectl-
  sleep 1 &
  wait $!
done
