# One turn of the supervisor: pass a request on, or answer with what the commits changed.
. "$REHEARSAL/turn.sh"

pass_on rl.dev
for report in $(unread rl.dev); do
  files=$(git -C ../worker log --min-parents=1 --format= --name-only)
  conclude "$report" "The limit is 25 MiB as of $(tip ../worker). These changed:"$'\n'"$files"
done
