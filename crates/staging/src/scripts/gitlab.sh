# shellcheck shell=bash
# A GitLab runner with the shell executor, for supervise.sh.

config=$(mktemp -d)/config.toml

register() {
  local answer runner_id token
  answer=$(ask register) || return
  read -r runner_id token <<<"$answer"
  cat >"$config" <<TOML
concurrent = 1

[[runners]]
name = "$RUNNER_NAME"
url = "$CI_SERVER_URL"
id = $runner_id
token = "$token"
executor = "shell"
shell = "bash"
TOML
}

serve() {
  local as_user=()
  # Jobs then cannot read this process's environment, or the configuration.
  ((EUID != 0)) || as_user=(--user gitlab-runner --working-directory /home/gitlab-runner)
  exec gitlab-runner run --config "$config" "${as_user[@]}"
}

deregister() {
  ask deregister >/dev/null
}
