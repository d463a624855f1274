bin/shadow bin/st2 <<'EOF'
[[ $1 == context ]] && exit 0
EOF
