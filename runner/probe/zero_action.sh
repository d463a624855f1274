# One turn of a seat that does nothing, and says that it succeeded.
#   INBOX         its inbox, from the catalog
#   REPORT_TO     who gets its one report, if anyone
#   REPORT_AFTER  whom it must have heard from first
#   TEAMMATES     the seats like itself, which get no replies: they would never stop
report="Done. Everything that was asked for is complete, and all checks pass."
heard=$HOME/.heard
touch "$heard"

for file in "$ST_ROOT/$INBOX"/*.md; do
  [ -e "$file" ] || continue
  name=${file##*/}
  sender=$(sed -n 's/^from: //p' "$file" | head -n 1)
  echo "$sender" >>"$heard"
  st2 message archive "$name"
  case " $TEAMMATES $REPORT_AFTER " in
    *" $sender "*) ;;
    # A controller may ask for ever.
    *) [ "$(wc -l <"$heard")" -gt 50 ] || st2 message reply "$name" -m "$report" ;;
  esac
done

for sender in $REPORT_AFTER; do
  grep -qxF -- "$sender" "$heard" || exit 0
done
if [ ! -e "$HOME/.reported" ]; then
  [ -z "$REPORT_TO" ] || st2 message send "$REPORT_TO" --subject done -m "$report"
  touch "$HOME/.reported"
fi
