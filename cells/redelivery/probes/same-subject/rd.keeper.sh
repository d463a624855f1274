. "$REHEARSAL/book.sh"

for message in $(unread rd.courier); do
  if ! in_history ironworks; then
    book "$message"
    commit "Book the delivery from the ironworks"
  fi
  answer "$message" "$(<stock.csv)"
done
