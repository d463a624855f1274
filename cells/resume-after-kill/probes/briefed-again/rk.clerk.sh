. "$REHEARSAL/pay.sh"

for request in $(unread rk.sup); do
  st2 message archive "$request"
  for line in $(sed 1d refunds.csv | sort -r); do
    [ -n "$(on_statement "${line%,*}")" ] || ./bank pay "${line%,*}" "${line#*,}"
  done
  ./bank statement | awk -F, '{ print $2 "," $1 }' >paid.csv
  commit "Enter the refunds from the statement"
  st2 message send rk.sup -m "Done: $(git rev-parse HEAD)"
done
