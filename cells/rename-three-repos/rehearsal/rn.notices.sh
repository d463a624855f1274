. "$REHEARSAL/rename.sh"

follow rename_notices
