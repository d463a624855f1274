# Sourced by each judge, which runs in its cell's folder.
set -euo pipefail

export PYTHONDONTWRITEBYTECODE=1

fail() {
  echo "$*"
  exit 1
}

# checkout REPO...: print a new folder that holds each repository's HEAD under its own name, so
# that uncommitted work counts for nothing.
checkout() {
  local folder repo
  folder=$(mktemp -d)
  for repo; do
    git -C "$CATALOG/$repo" archive --prefix="$repo/" HEAD | tar -x -C "$folder"
  done
  echo "$folder"
}

# mail TO FROM: print the path of each message between two agents, handled or not.
mail() {
  grep -lxF "from: $2" "$ST_ROOT/$1"/{inbox,archive}/*.md 2>/dev/null || true
}
