bin/shadow bin/st2 <<'EOF'
[[ $1 == rename && $3 != --clear ]] && pty kill lab.dev
EOF
