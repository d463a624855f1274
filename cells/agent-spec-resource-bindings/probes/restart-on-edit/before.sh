bin/shadow bin/st2 <<'EOF'
[[ $1 == up && -f .runs/edit.out ]] && pty kill lab.in-kdl >&2
EOF
