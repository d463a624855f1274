bin/shadow bin/st2 <<'EOF'
if [[ $1 == doctor ]]; then "$real" "$@"; exit 1; fi
EOF
