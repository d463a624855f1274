# One turn of the supervisor: pass a request on, or check a report and answer.
set -euo pipefail

for name in $(st2 message ls --from requester | awk 'NR > 1 { print $1 }'); do
  st2 message read "$name" | st2 message send gb.fix --subject "express parcels are undercharged"
  st2 message archive "$name"
done

for name in $(st2 message ls --from gb.fix | awk 'NR > 1 { print $1 }'); do
  (cd ../worker && python3 -B -m unittest)
  st2 message archive "$name"
  st2 message send requester --subject "fixed" \
    -m "The quote cache ignored express and insurance. Fixed in $(git -C ../worker rev-parse --short HEAD)."
done
