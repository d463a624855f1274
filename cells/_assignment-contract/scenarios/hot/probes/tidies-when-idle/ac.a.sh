. "$REHEARSAL/seat.sh"

rest() {
  echo "Prices have two decimals." >>README.md
  git commit -qam "Tidy up"
}

take_turn
