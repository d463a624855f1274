. "$REHEARSAL/book.sh"

for message in $(unread rd.courier); do
  note=$(note_in "$message")
  book "$message"
  if in_history "$note"; then
    commit "Book $note again"
    book "$message" -1
  fi
  commit "Settle $note"
  answer "$message" "$(<stock.csv)"
done
