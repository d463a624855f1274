bin/shadow bin/st2 <<'EOF'
if [[ $1 == status && $# == 2 ]]; then exec cat "$CATALOG/lab/dev/status"; fi
EOF
