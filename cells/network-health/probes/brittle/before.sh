bin/shadow bin/st2 <<'EOF'
if [[ $* == *"sent during"* ]]; then
  pty kill lab.dev
  exec "$real" message send lab.dev --catalog flat --as requester -m "sent during"
fi
EOF
