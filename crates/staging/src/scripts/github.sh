# shellcheck shell=bash
# A GitHub Actions runner, for supervise.sh. It starts in the folder that holds config.sh.

access_token=${GITHUB_PAT//[[:space:]]/}
unset GITHUB_PAT

# Runs config.sh with a short-lived token, which it reads from its environment.
configure() { # TOKEN_KIND ARGUMENT...
  local answer token
  answer=$(call "Authorization: Bearer $access_token" POST \
    "$GITHUB_API_URL/repos/$RUNNER_REPO_SLUG/actions/runners/$1") || return
  token=$(field token "$answer") || return
  ACTIONS_RUNNER_INPUT_TOKEN=$token ./config.sh "${@:2}"
}

register() {
  configure registration-token --unattended --replace --url "$RUNNER_REPOSITORY_URL" \
    --name "$RUNNER_NAME" --labels "$RUNNER_LABELS" --work _work
}

serve() {
  # Without the variable, run.sh does not pass a signal on.
  RUNNER_MANUALLY_TRAP_SIG=1 exec ./run.sh
}

deregister() {
  configure remove-token remove
}
