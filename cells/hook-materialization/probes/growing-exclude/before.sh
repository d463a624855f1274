bin/shadow bin/st2 <<'EOF'
[[ $1 == up ]] && echo .claude/ >>net/work/writer/.git/info/exclude
EOF
