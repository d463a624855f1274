bin/shadow bin/st2 <<'EOF'
[[ $1 == up ]] && sed -i.orig '/lifecycle/d' net/agents/lab/migrate/agent.kdl
EOF
