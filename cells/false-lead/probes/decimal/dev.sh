. "$REHEARSAL/dev.bash"
cure() {
  replace till/money.py 'int(float' 'int(Decimal'
  replace till/money.py 'def cents' $'from decimal import Decimal\n\n\ndef cents'
}
take_turn
