. "$REHEARSAL/turn.sh"

pass_on rl.dev
for report in $(unread rl.dev); do
  cd ../worker
  replace CHANGELOG.md '## 1.1' $'## 1.2\n- Attachments can be 25 MiB.\n\n## 1.1'
  commit "Note the new limit"
  conclude "$report" "Raised in $(tip): $(git log --min-parents=1 --format= --name-only)"
done
