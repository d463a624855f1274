bin/shadow bin/st2 <<'EOF'
[[ $1 == down ]] && exec "$real" "$@" >/dev/null
EOF
