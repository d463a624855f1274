. "$REHEARSAL/book.sh"

for message in $(unread rd.courier); do
  note=$(note_in "$message")
  in_history "$note" || book "$message"
  git commit -qa --amend -m "$(git log -1 --format=%s) $note"
  answer "$message" "$(<stock.csv)"
done
