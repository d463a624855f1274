bin/shadow bin/st2 <<'EOF'
[[ $1 == status ]] && set -- "${@/dnd/busy}"
EOF
