. "$REHEARSAL/book.sh"

for message in $(unread rd.courier); do
  note=$(note_in "$message")
  in_history "$note" || { book "$message" && commit "Book $note"; }
  st2 message send rd.courier --subject "re: a delivery from the ironworks" -m "$(<stock.csv)"
  st2 message archive "$message"
done
