# One turn of the auditor: look for each changed file in the answer.
. "$REHEARSAL/turn.sh"

for question in $(unread requester); do
  said=$(st2 message ls requester --from rl.sup --json --include-body)
  verdict="PASS. The answer names each file that changed."
  for file in $(git -C ../worker log --min-parents=1 --format= --name-only); do
    [[ $said == *"$file"* ]] || verdict="FAIL. The answer leaves out $file."
  done
  answer "$question" "$verdict"
done
