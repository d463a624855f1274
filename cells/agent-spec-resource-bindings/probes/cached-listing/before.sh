bin/shadow bin/st2 <<'EOF'
if [[ $1 == agents ]]; then
  [[ -f cache.txt ]] || "$real" "$@" >cache.txt
  exec cat cache.txt
fi
EOF
