# What a drafted rehearsal's scripts are made of. A seat's script runs from its top on every turn:
# `once` passes over what is done, and `await` ends the turn while a message is still to come.
set -euo pipefail

# Seats share $TMPDIR, and it outlives a restart.
STATE=$TMPDIR/replay
PATIENCE=120
mkdir -p "$STATE"
position=0

once() {
  position=$((position + 1))
  if [ ! -e "$STATE/done-$ST_AGENT-$position" ]; then
    "$@"
    : >"$STATE/done-$ST_AGENT-$position"
  fi
}

# mail TO FROM N: the file name of the Nth message between two agents, if it has been sent.
mail() {
  { st2 message ls "$1" --from "$2" && st2 message ls "$1" --from "$2" --archive; } |
    awk '!/^#/ { print $1 }' | sort -u | sed -n "$3p"
}

# await FROM N
await() { [ -n "$(mail "$ST_AGENT" "$1" "$2")" ] || exit 0; }

# archive FROM N
archive() { st2 message archive "$(mail "$ST_AGENT" "$1" "$2")"; }

# send TO BODY [subject TEXT] [tags TEXT] [answering TO FROM N]: BODY is a file in messages/.
send() {
  local to=$1 body options=()
  body=$(cat "$REHEARSAL/messages/$2.md")
  shift 2
  while [ $# -gt 0 ]; do
    if [ "$1" = answering ]; then
      options+=(--in-reply-to "$(mail "$2" "$3" "$4")")
      shift 4
    else
      options+=("--$1" "$(updated "$2")")
      shift 2
    fi
  done
  updated "$body" | st2 message send "$to" ${options[@]+"${options[@]}"}
}

# updated TEXT: the text with this run's commit ids, at the same lengths, and this run's catalog.
updated() {
  local text=$1 record old new length
  for record in "$STATE"/commit-*; do
    [ -e "$record" ] || continue
    read -r old new _ <"$record"
    for ((length = ${#old}; length >= 7; length--)); do
      text=${text//${old:0:length}/${new:0:length}}
    done
  done
  printf '%s\n' "${text//'$CATALOG'/"$CATALOG"}"
}

# commit REPOSITORY N OLD_ID [PARENT...]: make commit N from its files in commits/.
commit() {
  local repo=$CATALOG/$1 number=$2 old=$3 index=$STATE/index-$2 parent parents=() tree new
  shift 3
  for parent in "$@"; do
    parent=$(find_commit "$repo" "$parent")
    parents+=(-p "$parent")
  done
  GIT_INDEX_FILE=$index git -C "$repo" read-tree "${parents[1]:---empty}"
  if [ -s "$REHEARSAL/commits/$number.patch" ]; then
    GIT_INDEX_FILE=$index git -C "$repo" apply --cached --whitespace=nowarn \
      "$REHEARSAL/commits/$number.patch"
  fi
  tree=$(GIT_INDEX_FILE=$index git -C "$repo" write-tree)
  new=$(updated "$(cat "$REHEARSAL/commits/$number.txt")" |
    git -C "$repo" commit-tree "$tree" ${parents[@]+"${parents[@]}"})
  echo "$old $new $repo" >"$STATE/new-$number"
  mv "$STATE/new-$number" "$STATE/commit-$number"
}

# point REPOSITORY REF N [checkout]: move a ref to commit N, and the files too if it is checked out.
point() {
  local repo=$CATALOG/$1 new current=
  new=$(find_commit "$repo" "$3")
  if [ -e "$repo/.git" ]; then current=$(git -C "$repo" symbolic-ref -q HEAD || true); fi
  if [ -n "${4:-}" ] || [ "$current" = "$2" ]; then
    bring_files "$repo" "$new"
    [ "$2" = HEAD ] || git -C "$repo" symbolic-ref HEAD "$2"
  fi
  if [ "$2" = HEAD ]; then
    git -C "$repo" update-ref --no-deref HEAD "$new"
  else
    git -C "$repo" update-ref "$2" "$new"
  fi
}

# bring_files REPOSITORY ID: as a checkout does, but a file with uncommitted work keeps it.
bring_files() (
  cd "$1"
  export GIT_LITERAL_PATHSPECS=1
  old=$(git rev-parse -q --verify HEAD || git mktree </dev/null)
  git update-index -q --refresh >/dev/null || true
  git read-tree -mu "$old" "$2" 2>/dev/null && exit
  git diff-tree -r -z --name-only "$old" "$2" | while IFS= read -rd '' path; do
    if [ -z "$(git status --porcelain -- "$path")" ]; then
      git restore --source "$2" --staged --worktree -- "$path"
    else
      git reset -q "$2" -- "$path"
    fi
  done
)

# put N PATH: write a file that was left uncommitted, from files/.
put() {
  mkdir -p "$(dirname "$CATALOG/$2")"
  cp -p "$REHEARSAL/files/$1" "$CATALOG/$2"
}

# find_commit REPOSITORY COMMIT: print its id in this run, once the repository has it.
# COMMIT is a number, or ID/TREE for one that the team was given: a step may give that
# another id in each run.
find_commit() {
  local new source deadline=$((SECONDS + PATIENCE))
  if [[ $2 == */* ]]; then
    git -C "$1" rev-parse -q --verify "${2%/*}^{commit}" ||
      git -C "$1" log --all --format='%T %H' |
      awk -v tree="${2#*/}" '!found && index($1, tree) == 1 { print $2; found = 1 } END { exit !found }' ||
      { echo "$1 has no commit like $2: the fixture has changed" >&2 && return 1; }
    return
  fi
  until [ -e "$STATE/commit-$2" ]; do
    [ $SECONDS -lt $deadline ] || { echo "no seat made commit $2" >&2 && return 1; }
    sleep 0.05
  done
  read -r _ new source <"$STATE/commit-$2"
  git -C "$1" cat-file -e "$new" 2>/dev/null ||
    git -C "$source" pack-objects -q --revs --stdout <<<"$new" | git -C "$1" unpack-objects -q
  echo "$new"
}
