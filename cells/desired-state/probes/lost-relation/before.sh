bin/shadow bin/st2 <<'EOF'
[[ $1 == agents ]] && { "$real" "$@" | sed 's/,"relation":[^}]*//'; exit; }
EOF
