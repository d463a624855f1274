bin/shadow bin/st2 <<'EOF'
[[ $2 == invalid ]] && sed -i.orig 's/, "access": "write"//' invalid/lab/extra-json.json
EOF
