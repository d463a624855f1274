bin/shadow bin/st2 <<'EOF'
if [[ $1 == context ]]; then chmod -x "$ST_HOOKS"/sets/*/claude-pre-compact.sh; fi
EOF
