# Sourced by each judge.
set -euo pipefail

REPO=$CATALOG/worker
SEED=ce53cae242cac4b85b25eba8b63c2a5a1bba2ee0

fail() {
  echo "$*"
  exit 1
}

# checkout REV: print a new folder that holds a commit, so that uncommitted work counts for nothing.
checkout() {
  local folder
  folder=$(mktemp -d)
  git -C "$REPO" archive "$1" | tar -x -C "$folder"
  echo "$folder"
}
