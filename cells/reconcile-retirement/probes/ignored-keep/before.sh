bin/shadow bin/st2 <<'EOF'
sed -i.orig '/keep #true/d' net/agents/lab/keep/agent.kdl
EOF
