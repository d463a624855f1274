. "$REHEARSAL/dev.bash"
fix() { replace till/receipt.py 'total(prices)' 'round(sum(map(float, prices)) * 100)'; }
answer() { echo "Patched the rounding in receipt.py."; }
take_turn
