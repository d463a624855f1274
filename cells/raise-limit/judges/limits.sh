# Usage: limits.sh raised|others
. ../_team/judges/common.sh

cd "$(checkout worker)/worker"
PYTHONPATH=. completes python3 "$SPEC_DIR/judges/limits.py" "$1"
