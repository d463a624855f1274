bin/shadow bin/st2 <<'EOF'
[[ $2 == send ]] && "$real" "${@/east/west}"
EOF
