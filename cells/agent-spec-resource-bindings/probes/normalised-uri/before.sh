bin/shadow bin/st2 <<'EOF'
if [[ $1 == agents ]]; then "$real" "$@" | sed 's|/a/\.\./|/|g'; exit; fi
EOF
