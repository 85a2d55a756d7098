# shellcheck shell=sh
# Empties a Redis database, unless that has been done for this MARK.
# The controller sets EMPTIED once the app runs. Until then, Redis's script cache remembers.
set -eu

[ "${EMPTIED:-}" != "$MARK" ] || exit 0

ask() {
  redis-cli -h "$HOST" -p "$PORT" -n "$DATABASE" "$@"
}

script="return '$MARK'"
digest=$(printf %s "$script" | sha1sum)
digest=${digest%% *}
is_done=$(ask script exists "$digest")
[ "$is_done" != 1 ] || exit 0
[ "$is_done" = 0 ] && [ "$(ask flushdb)" = OK ] && [ "$(ask script load "$script")" = "$digest" ]
