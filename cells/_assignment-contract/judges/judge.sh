# Usage: judge.sh JUDGE SCENARIO. No judge is told the treatment.
exec python3 -B "$(dirname "$0")/judges.py" "$@"
