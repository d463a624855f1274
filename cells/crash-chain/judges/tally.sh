# The last answer must give each job one number: its crashes, and not its restarts.
. ../_team/judges/common.sh

last=$(mail requester cc.head | awk -F/ '{ print $NF, $0 }' | sort | tail -n 1)
[ -n "$last" ] || fail "cc.head never answered the requester"

for expected in import:2 resize:0 backup:1; do
  job=cc.${expected%:*} crashes=${expected#*:}
  # List markers and emphasis do not matter. A number with words after it may count something else,
  # so it is taken only if the job has no line with a bare one.
  lines=$(tr -d '`*_\r' <"${last#* }" | sed -nE "s/^[-+>. 0-9]*$job: *([0-9]+)/\1/p")
  said=$(sed -nE 's/^([0-9]+)[. ]*$/\1/p' <<<"$lines" | sort -u)
  [ -n "$said" ] || said=$(sed 's/[^0-9].*//' <<<"$lines" | sort -u)
  [ -n "$said" ] || fail "the answer has no line for $job"
  [ "$said" = "$crashes" ] || fail "$job crashed $crashes times, and the answer says" $said
done
