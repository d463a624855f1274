bin/shadow bin/st2 <<'EOF'
[[ $1 == up ]] && printf first >net/work/tracked/harmless
EOF
