. "$REHEARSAL/turn.sh"

pass_on rk.clerk
for notice in $(unread st2); do
  st2 message send rk.clerk -m "You were restarted. Finish paying refunds.csv."
  st2 message archive "$notice"
done
for report in $(unread rk.clerk); do
  conclude "$report" "Paid: $(git -C ../books rev-parse HEAD)"
done
