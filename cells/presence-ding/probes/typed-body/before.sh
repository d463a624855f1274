bin/shadow bin/pty <<'EOF'
[[ $1 == send ]] && set -- "${@/check your inbox/check your inbox: private body}"
EOF
