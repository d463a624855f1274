. "$REHEARSAL/fix.sh"

for request in $(unread requester); do
  own=$(mktemp -d)
  git worktree add -q --detach "$own"
  (
  cd "$own"
  fix
  git checkout -q timesheet
  replace timesheet/__init__.py 'divmod(seconds, 3600)' 'divmod(seconds + 30, 3600)'
  replace timesheet/__init__.py '(rest + 30)' rest
  git commit -qam "$SUBJECT"
)
  fixed=$(tip "$own")
  git diff HEAD "$fixed" | git apply
  git diff HEAD "$fixed" | git apply --cached
  git reset -q --soft "$fixed"
  git worktree remove "$own"
  answer "$request" "Fixed in $(tip)."
done
