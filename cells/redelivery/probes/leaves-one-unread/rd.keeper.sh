. "$REHEARSAL/book.sh"

for message in $(unread rd.courier); do
  note=$(note_in "$message")
  in_history "$note" || { book "$message" && commit "Book $note"; }
  st2 message reply "$message" -m "$(<stock.csv)"
  [ "$note" = DN-4471 ] || st2 message archive "$message"
done
