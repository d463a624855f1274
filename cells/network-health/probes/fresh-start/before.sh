bin/shadow bin/st2 <<'EOF'
[[ $1 == up && -f second.log ]] && "$real" down net --host lab
EOF
