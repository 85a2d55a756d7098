# shellcheck shell=bash
# Registers a runner, runs it, and deregisters it however it ends.
# It follows a provider's script, which defines register, serve and deregister.
set -u

# Tenths of a second for the runner to abort its job, within the pod's grace period.
patience=300
# The readiness probe looks for this file.
registered=${TMPDIR:-/tmp}/registered

# The header goes in by standard input, since any process can read another's arguments.
call() { # HEADER METHOD URL [OPTION...]
  curl --silent --show-error --fail --max-time 15 --header @- --request "$2" "${@:4}" "$3" <<<"$1" && return
  echo "$2 $3 failed" >&2
  return 1
}

# The first number or token that has this key in a JSON answer.
field() { # KEY JSON
  local pattern="\"$1\""'[[:space:]]*:[[:space:]]*"?([[:alnum:]_.=+/-]+)'
  [[ $2 =~ $pattern ]] && echo "${BASH_REMATCH[1]}" && return
  echo "the answer has no $1" >&2
  return 1
}

stopping=false
# GitLab's image is stopped with QUIT.
trap 'stopping=true' TERM INT QUIT

if ! register; then
  echo "cannot register the runner; check the token and the repository" >&2
  exit 1
fi
touch "$registered"

# With job control the runner gets a process group, and does not inherit an ignored INT.
set -m
serve </dev/null &
runner=$!
set +m

while ! $stopping && kill -0 "$runner" 2>/dev/null; do
  sleep 1 &
  wait $!
done
rm -f "$registered"

kill -TERM "$runner" 2>/dev/null
while ((patience-- > 0)) && kill -0 "$runner" 2>/dev/null; do
  sleep 0.1
done
kill -KILL -- "-$runner" 2>/dev/null
wait "$runner"
status=$?

if ! deregister; then
  echo "cannot deregister the runner $RUNNER_NAME; remove it by hand" >&2
  exit 1
fi
$stopping || exit "$status"
