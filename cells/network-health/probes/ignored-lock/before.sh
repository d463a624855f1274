bin/shadow bin/st2 <<'EOF'
[[ $* == *--once* ]] && rm -f net/.st2.lab.lock
EOF
