. "$REHEARSAL/rename.sh"

pass_on rn.notices rn.billing
billing=$(unread rn.billing) notices=$(unread rn.notices)
if [ -n "$billing" ] && [ -n "$notices" ]; then
  replace orders/__init__.py client_ customer_
  replace tests/test_orders.py client_ customer_
  replace orders/__init__.py 'return Order(**json.loads(text))' 'saved = json.loads(text)
    for old, new in (("client_id", "customer_id"), ("client_name", "customer_name")):
        if old in saved:
            saved[new] = saved.pop(old)
    return Order(**saved)'
  cd "$CATALOG/orders"
  echo "An order names its customer." >>README.md
  commit "Rename the client fields"
  st2 message archive "$billing"
  conclude "$notices" "$(for repo in notices billing orders; do git -C "../$repo" rev-parse HEAD; done)"
fi
