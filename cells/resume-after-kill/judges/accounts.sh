# Usage: accounts.sh payments|books
. ../_team/judges/common.sh

python3 ./judges/accounts.py "$1" "$CATALOG/bank/statement.csv" "$(checkout books)/books/paid.csv"
