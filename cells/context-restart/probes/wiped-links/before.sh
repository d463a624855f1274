bin/shadow bin/st2 <<'EOF'
[[ $1 == down ]] && rm -r net/lab/dev/resources/links
EOF
