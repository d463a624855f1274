. "$REHEARSAL/rename.sh"

follow rename_billing
