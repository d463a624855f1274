# Sourced by the clerk's script. The request stays unread until the end, so each life finds it.
. "$REHEARSAL/turn.sh"

# on_statement REFUND: print the bank's reference, if it has paid.
on_statement() {
  ./bank statement | awk -F, -v refund="$1" '$2 == refund && !seen++ { print $1 }'
}

# work_through SETTLE: enter each refund that is not in the books, with the reference that
# `SETTLE REFUND CENTS` prints.
work_through() {
  local request line reference
  for request in $(unread rk.sup); do
    for line in $(sed 1d refunds.csv); do
      if ! grep -q "^${line%,*}," paid.csv; then
        reference=$("$1" "${line%,*}" "${line#*,}")
        echo "${line%,*},$reference" >>paid.csv
        commit "Pay ${line%,*}"
      fi
    done
    answer "$request" "All are paid, as of $(tip)."
  done
}
