bin/shadow bin/st2 <<'EOF'
if [[ -f .runs/disturb.out && ! -f .runs/stopped.out ]]; then
  kill "$(exec-pid lab.steady.job)"
  await is-dead "$(exec-pid lab.steady.job)"
fi
EOF
