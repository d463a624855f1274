bin/shadow bin/st2 <<'EOF'
[[ $1 == up ]] && sed -i.orig 's/desired-state.*/retired #true/' net/agents/lab/old/agent.kdl
EOF
