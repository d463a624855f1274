bin/shadow bin/st2 <<'EOF'
unset ST_AGENT
EOF
