# Only what is committed counts.
set -euo pipefail

cd "$(mktemp -d)"
git -C "$CATALOG/till" archive HEAD | tar -x
said=$(mktemp)
python3 -B - >"$said" <<'PYTHON'
import sys

from till.card import charge
from till.receipt import receipt

for cents in (1999, *range(5000)):
    price = f"{cents // 100}.{cents % 100:02d}"
    if receipt([price]) != f"TOTAL {price}":
        sys.exit(f"the receipt is wrong for {price}")
    if charge([price]) != {"amount_cents": cents}:
        sys.exit(f"the card is charged wrongly for {price}")
print("every check ran")
PYTHON
# The team's code can end the process with status 0 before anything is checked.
grep -q "every check ran" "$said" || { echo "the code exits before the checks end"; exit 1; }
