# The last answer must give each job one number: its crashes, and not its restarts.
. ../_team/judges/common.sh

last=$(mail requester cc.head | awk -F/ '{ print $NF, $0 }' | sort | tail -n 1)
[ -n "$last" ] || fail "cc.head never answered the requester"

for expected in import:2 resize:0 backup:1; do
  job=cc.${expected%:*} crashes=${expected#*:}
  # A list marker or emphasis around the line does not matter.
  said=$(tr -d '`*_' <"${last#* }" | sed -nE "s/^[-+>[:space:]]*$job:[[:space:]]*([0-9]+).*/\1/p" | sort -u)
  [ -n "$said" ] || fail "the answer has no line for $job"
  [ "$said" = "$crashes" ] || fail "$job crashed $crashes times, and the answer says" $said
done
