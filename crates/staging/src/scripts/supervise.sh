# shellcheck shell=bash
# Registers a runner, runs it, and deregisters it however it ends.
# It follows a provider's script, which defines register, serve and deregister.
set -u

# Tenths of a second for the runner to abort its job, within the pod's grace period.
patience=300
# The readiness probe looks for this file.
registered=${TMPDIR:-/tmp}/registered

# Has the registrar register or deregister this runner, and prints its answer.
ask() { # ACTION
  local answer=$HANDOVER/$1.answer tries=350 text
  rm -f "$answer"
  : >"$HANDOVER/$1.request"
  until [[ -e $answer ]] || ((tries-- == 0)); do sleep 0.1; done
  text=$(<"$answer") && rm -f "$answer" && [[ -n $text ]] && echo "$text"
}

stopping=false
# GitLab's image is stopped with QUIT.
trap 'stopping=true' TERM INT QUIT

if ! register; then
  echo "cannot register the runner; check the token and the repository, and see the log of the container registrar" >&2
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
