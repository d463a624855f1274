bin/shadow bin/pty <<'EOF'
[[ $1 == send && $* == *"while busy"* ]] && "$real" send "$2" "$6"$'\r'
EOF
