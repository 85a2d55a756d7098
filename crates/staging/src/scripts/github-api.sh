# shellcheck shell=bash
# GitHub's side of registrar.sh. Each answer is a short-lived token for config.sh.

access_token=${GITHUB_PAT//[[:space:]]/}
unset GITHUB_PAT

# shellcheck disable=SC2034  # registrar.sh reads reply
issue() { # TOKEN_KIND
  local response
  response=$(call "Authorization: Bearer $access_token" POST \
    "$GITHUB_API_URL/repos/$RUNNER_REPO_SLUG/actions/runners/$1") || return
  reply=$(field token "$response")
}

register() {
  issue registration-token
}

deregister() {
  issue remove-token
}
