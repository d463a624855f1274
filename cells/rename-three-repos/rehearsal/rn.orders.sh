. "$REHEARSAL/rename.sh"

lead rename_orders
