bin/shadow bin/st2 <<'EOF'
[[ $1 == describe ]] && sed -i.orig 's/   */  /g' net/agents/lab/dev/agent.kdl
EOF
