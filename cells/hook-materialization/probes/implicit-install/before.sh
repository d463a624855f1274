bin/shadow bin/st2 <<'EOF'
[[ $1 == up ]] && "$real" hooks install >/dev/null
EOF
