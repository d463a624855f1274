bin/shadow bin/st2 <<'EOF'
[[ $1 == validate ]] && sed -i.orig 's/; suspended #true//' slip/lab/dev/agent.kdl
EOF
