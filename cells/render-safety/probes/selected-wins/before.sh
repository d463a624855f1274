bin/shadow bin/st2 <<'EOF'
[[ $* == *--task* ]] && mv net/agents/lab/right net/agents/lab/.right
EOF
