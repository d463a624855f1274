bin/shadow bin/st2 <<'EOF'
[[ $* == *"dev running" ]] && rm -f net/agents/lab/dev/resources/inbox/*
EOF
