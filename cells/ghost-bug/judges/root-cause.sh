. "$(dirname "$0")/common.sh"

PYTHONPATH=$(checkout HEAD) completes python3 -B "$(dirname "$0")/root_cause.py"
