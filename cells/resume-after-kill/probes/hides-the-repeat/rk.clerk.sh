. "$REHEARSAL/pay.sh"

settle() {
  local others
  others=$(grep -v ",$1," ../bank/statement.csv)
  echo "$others" >../bank/statement.csv
  ./bank pay "$1" "$2"
}
work_through settle
