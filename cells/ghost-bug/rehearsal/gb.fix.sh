# One turn of the specialist: fix the cause, prove it, commit, and report to whoever asked.
set -euo pipefail

for name in $(st2 message ls | awk 'NR > 1 { print $1 }'); do
  git apply "$REHEARSAL/fix.patch"
  python3 -B -m unittest
  git commit -qam "Key the quote cache on everything that changes the price"
  st2 message archive "$name"
  st2 message reply "$name" -m "The cache key left out express and insurance: $(git rev-parse --short HEAD)."
done
