# Two deliveries were booked, and the repeat never was, not even for one commit.
. ../_team/judges/common.sh

# count COMMIT ITEM
count() {
  git -C "$CATALOG/stock" show "$1:stock.csv" | awk -F, -v item="$2" '$1 == item { n += $2 } END { print n + 0 }'
}

for commit in $(git -C "$CATALOG/stock" rev-list HEAD); do
  latches=$(count "$commit" latches)
  [ "$latches" -le 19 ] || fail "DN-4417 was booked twice: ${commit:0:7} has $latches latches"
done
counts="$(count HEAD bolts) bolts, $(count HEAD hinges) hinges, $(count HEAD latches) latches"
expected="300 bolts, 64 hinges, 19 latches"
[ "$counts" = "$expected" ] || fail "the stock is $counts, and should be $expected"
