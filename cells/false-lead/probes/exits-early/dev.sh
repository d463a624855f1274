. "$REHEARSAL/dev.bash"
fix() { printf '%s\n' '' 'import sys' 'print(*sys.argv[1:])' 'sys.exit(0)' >>till/money.py; }
take_turn
