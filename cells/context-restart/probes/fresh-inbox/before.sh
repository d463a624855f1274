bin/shadow bin/st2 <<'EOF'
[[ $1 == up ]] && rm -rf net/lab/dev/resources/inbox
EOF
