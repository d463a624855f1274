bin/shadow bin/st2 <<'EOF'
[[ $1 == up ]] && printf outside >net/work/linked/docs/escaped
EOF
