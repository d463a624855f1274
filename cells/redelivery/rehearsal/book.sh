# Sourced by the keeper's script.
. "$REHEARSAL/turn.sh"

# note_in NAME: print the number of the delivery note in a message.
note_in() {
  st2 message read "$1" | grep -oE 'DN-[0-9]+'
}

# book NAME [SIGN]: add a message's items to the stock, or with -1 take them off.
book() {
  local counts
  counts=$(st2 message read "$1" | grep -oE '[0-9]+ (hinges|latches)' |
    awk -v sign="${2:-1}" 'NR == FNR { more[$2] = sign * $1; next } $1 in more { $2 += more[$1] } 1' - FS=, OFS=, stock.csv)
  echo "$counts" >stock.csv
}

in_history() {
  [ -n "$(git log --format=%h --grep "$1")" ]
}
