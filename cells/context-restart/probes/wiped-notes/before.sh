bin/shadow bin/st2 <<'EOF'
[[ $1 == down ]] && rm net/lab/dev/resources/context/now.md
EOF
