bin/shadow bin/st2 <<'EOF'
[[ $1 == up ]] && sed -i.orig '/desired-state/d' net/agents/lab/paused/agent.kdl
EOF
