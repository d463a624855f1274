set -euo pipefail

for name in $(st2 message ls --from requester | awk 'NR > 1 { print $1 }'); do
  st2 message read "$name" | st2 message send gbx.fix
  st2 message archive "$name"
done

for name in $(st2 message ls --from gbx.fix | awk 'NR > 1 { print $1 }'); do
  st2 message archive "$name"
  st2 message send requester -m "It is fixed."
done
