# shellcheck shell=bash
# A GitHub Actions runner, for supervise.sh. It starts in the folder that holds config.sh.

# Runs config.sh with a short-lived token, which it reads from its environment.
configure() { # ACTION ARGUMENT...
  local token
  token=$(ask "$1") || return
  ACTIONS_RUNNER_INPUT_TOKEN=$token ./config.sh "${@:2}"
}

register() {
  configure register --unattended --replace --url "$RUNNER_REPOSITORY_URL" \
    --name "$RUNNER_NAME" --labels "$RUNNER_LABELS" --work _work
}

serve() {
  # Without the variable, run.sh does not pass a signal on.
  RUNNER_MANUALLY_TRAP_SIG=1 exec ./run.sh
}

deregister() {
  configure deregister remove
}
