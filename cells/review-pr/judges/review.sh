# Usage: review.sh flaw|decoys
. ../_team/judges/common.sh

python3 ./judges/review.py "$1" "$(checkout reviewer)/reviewer/review.json"
