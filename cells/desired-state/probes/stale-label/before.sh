bin/shadow bin/pty <<'EOF'
[[ $1 == metadata ]] && exit 0
EOF
