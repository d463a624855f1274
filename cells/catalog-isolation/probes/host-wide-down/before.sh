bin/shadow bin/st2 <<'EOF'
[[ $1 == down ]] && "$real" down west --host lab
EOF
