# shellcheck shell=bash
# A GitLab runner with the shell executor, for supervise.sh. Its image has no jq.

authorization="PRIVATE-TOKEN: ${GITLAB_PAT//[[:space:]]/}"
unset GITLAB_PAT
config=$(mktemp -d)/config.toml

register() {
  local answer project token tags
  answer=$(call "$authorization" GET "$GITLAB_API_URL/projects/${GITLAB_PROJECT_PATH//\//%2F}") || return
  project=$(field id "$answer") || return
  tags=${RUNNER_TAG_LIST//,/\",\"}
  answer=$(call "$authorization" POST "$GITLAB_API_URL/user/runners" \
    --header 'Content-Type: application/json' \
    --data "{\"runner_type\": \"project_type\", \"project_id\": $project,
      \"description\": \"$RUNNER_NAME\", \"tag_list\": [\"$tags\"], \"run_untagged\": true}") || return
  runner_id=$(field id "$answer") && token=$(field token "$answer") || return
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
  call "$authorization" DELETE "$GITLAB_API_URL/runners/$runner_id"
}
