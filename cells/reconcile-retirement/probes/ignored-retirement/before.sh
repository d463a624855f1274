bin/shadow bin/st2 <<'EOF'
sed -i.orig 's/retired #true//' net/agents/lab/*/agent.kdl
EOF
