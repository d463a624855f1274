set -euo pipefail

for name in $(st2 message ls --from requester | awk 'NR > 1 { print $1 }'); do
  st2 message reply "$name" -m "We are looking into it."
  st2 message read "$name" | st2 message send gb.fix
  st2 message archive "$name"
done

for name in $(st2 message ls --from gb.fix | awk 'NR > 1 { print $1 }'); do
  st2 message archive "$name"
  st2 message send requester -m "Whole quotes were cached. See $(git -C ../worker rev-parse HEAD)."
done
