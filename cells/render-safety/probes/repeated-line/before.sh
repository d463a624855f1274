bin/shadow bin/st2 <<'EOF'
[[ $* == *"--agent good"* ]] && echo @../PERSONA.md >>net/work/good/.agent/rules
EOF
