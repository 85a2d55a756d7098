# shellcheck shell=bash
# Holds the repository's token where no job can read it, and uses it for two things only.
# It follows a provider's script, which defines register and deregister. Each leaves its answer
# in the variable reply.
set -u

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

is_registered=false
answer() { # ACTION
  [[ -e $HANDOVER/$1.request ]] || return
  local text='' reply='' draft
  rm -f "$HANDOVER/$1.request"
  "$1" && text=$reply
  draft=$(mktemp "$HANDOVER/draft.XXXXXX") || return
  chmod 644 "$draft"
  echo -n "$text" >"$draft"
  mv -fT "$draft" "$HANDOVER/$1.answer"
  is_registered=false
  [[ $1 != register || -z $text ]] || is_registered=true
}

# Once stopped, it waits for the runner to deregister, within the pod's grace period.
deadline=
trap 'deadline=${deadline:-$((SECONDS + 70))}' TERM INT QUIT
until [[ -n $deadline ]] && { ! $is_registered || ((SECONDS > deadline)); }; do
  answer register
  answer deregister
  sleep 0.5 &
  wait $!
done
echo "stopped"
