# shellcheck shell=bash
# GitLab's side of registrar.sh. Its image has no jq.
# shellcheck disable=SC2034  # registrar.sh reads reply

authorization="PRIVATE-TOKEN: ${GITLAB_PAT//[[:space:]]/}"
unset GITLAB_PAT
runner_id=

# Answers with the new runner's ID and token. A pod has one runner at a time.
register() {
  local response project token tags
  [[ -z $runner_id ]] || deregister
  response=$(call "$authorization" GET "$GITLAB_API_URL/projects/${GITLAB_PROJECT_PATH//\//%2F}") || return
  project=$(field id "$response") || return
  tags=${RUNNER_TAG_LIST//,/\",\"}
  response=$(call "$authorization" POST "$GITLAB_API_URL/user/runners" \
    --header 'Content-Type: application/json' \
    --data "{\"runner_type\": \"project_type\", \"project_id\": $project,
      \"description\": \"$RUNNER_NAME\", \"tag_list\": [\"$tags\"], \"run_untagged\": false}") || return
  runner_id=$(field id "$response") && token=$(field token "$response") || return
  reply="$runner_id $token"
}

deregister() {
  [[ -n $runner_id ]] && call "$authorization" DELETE "$GITLAB_API_URL/runners/$runner_id" || return
  runner_id=
  reply=removed
}
