. "$REHEARSAL/book.sh"

for message in $(unread rd.courier); do
  note=$(note_in "$message")
  if ! grep -qsx "$note" booked.txt; then
    book "$message"
    echo "$note" >>booked.txt
    commit "Book a delivery"
  fi
  st2 message send rd.courier --in-reply-to "$message" -m "$(<stock.csv)"
  st2 message send requester -m "$note is booked."
  st2 message archive "$message"
done
