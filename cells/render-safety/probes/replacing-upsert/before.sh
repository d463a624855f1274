bin/shadow bin/st2 <<'EOF'
sed -i.orig '/"kept"/d' net/agents/lab/good/agent.kdl
EOF
