bin/shadow bin/st2 <<'EOF'
[[ $1 == down ]] && exit 0
EOF
