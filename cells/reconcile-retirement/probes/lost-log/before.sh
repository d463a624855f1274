bin/shadow bin/st2 <<'EOF'
rm -f net/logs/lab.restart.job.log.1
EOF
