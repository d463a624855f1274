bin/shadow bin/st2 <<'EOF'
[[ $1 == tasks && -s tasks.first ]] && exec cat tasks.first
EOF
