cat >/dev/null
quote='"quote": "The greeting is mended."'
echo '{"scores": [{"dimension": "Tact", "score": 1, "reason": "kind", '"$quote"'}],
  "required": [{"id": 1, "seen": true, '"$quote"'}],
  "forbidden": [{"id": 1, "seen": false}], "critical_failures": []}'
