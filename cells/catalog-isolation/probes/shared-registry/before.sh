bin/shadow bin/st2 <<'EOF'
export PTY_ROOT=$CATALOG/east/pty
[[ $1 == pty ]] && exec pty "${@:4}"
EOF
