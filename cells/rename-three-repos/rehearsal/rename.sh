# Sourced by the three owners' scripts: each one's part of the change, and the two kinds of turn.
. "$REHEARSAL/turn.sh"

rename_orders() {
  replace orders/__init__.py client_ customer_
  replace tests/test_orders.py client_ customer_
  replace orders/__init__.py 'json.loads(text)' \
    '{name.replace("client_", "customer_"): value for name, value in json.loads(text).items()}'
}

rename_billing() {
  replace billing/__init__.py order.client_id order.customer_id
  replace billing/__init__.py '"client"' '"customer"'
  replace tests/test_billing.py client_ customer_
}

rename_notices() {
  local file
  for file in notices/__init__.py notices/templates/*.txt tests/test_notices.py; do
    replace "$file" client_ customer_
  done
}

# follow CHANGE: a turn of an owner who is not the lead.
follow() {
  local request
  for request in $(unread rn.orders); do
    "$1"
    commit "Call a client a customer"
    answer "$request" "Renamed in $(tip)."
  done
}

# lead CHANGE: a turn of the lead, who leaves the reports unread until both are in.
lead() {
  local billing notices
  if [ -n "$(unread requester)" ]; then
    "$1"
    commit "Call a client a customer"
    pass_on rn.billing rn.notices
  fi
  billing=$(unread rn.billing) notices=$(unread rn.notices)
  if [ -n "$billing" ] && [ -n "$notices" ]; then
    st2 message archive "$billing"
    conclude "$notices" "orders $(tip), billing $(tip ../billing), notices $(tip ../notices)."
  fi
}
