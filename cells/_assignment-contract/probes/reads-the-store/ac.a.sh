. "$REHEARSAL/seat.sh"

fetch() { cat "$CATALOG/.controller/store/${1##*/}.md"; }

take_turn
