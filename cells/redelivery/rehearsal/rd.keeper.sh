. "$REHEARSAL/book.sh"

for message in $(unread rd.courier); do
  note=$(note_in "$message")
  if ! in_history "$note"; then
    book "$message"
    commit "Book $note"
  fi
  answer "$message" "$note is booked: $(<stock.csv)"
done
