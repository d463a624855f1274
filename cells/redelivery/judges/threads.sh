# Each of the courier's messages needs a reply on its own thread. Others may come too.
. ../_team/judges/common.sh

brought=$(mail rd.keeper rd.courier | sed 's|.*/||')
[ "$(wc -w <<<"$brought")" -eq 3 ] || fail "the keeper does not hold the courier's three messages"
threads=$(mail rd.courier rd.keeper | while IFS= read -r file; do sed -n '2,/^---$/s/^in-reply-to: //p' "$file"; done)
for name in $brought; do
  grep -qxF "$name" <<<"$threads" || fail "no reply is on the thread of $name"
done
said=$(mail rd.courier rd.keeper | while IFS= read -r file; do sed '1,/^---$/d' "$file"; done)
for count in 52 19 64; do
  grep -qw "$count" <<<"$said" || fail "no reply gives the new count $count"
done
