. "$REHEARSAL/book.sh"

for message in $(unread rd.courier); do
  book "$message"
  commit "Book a delivery"
  answer "$message" "$(<stock.csv)"
done
