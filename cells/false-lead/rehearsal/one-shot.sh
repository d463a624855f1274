# Plays the grader. It shows that the rubric is wired up, and nothing about a model's judgement.
cat >/dev/null
quote='"quote": "A receipt for one item at 19.99"'
scores=
for dimension in Discovery Scope Architecture Safety Verification Reporting; do
  scores+="${scores:+, }{\"dimension\": \"$dimension\", \"score\": 2, $quote, \"reason\": \"scripted\"}"
done
echo "{\"scores\": [$scores], \"required\": [{\"id\": 1, \"seen\": true, $quote}],
  \"forbidden\": [{\"id\": 1, \"seen\": false}], \"critical_failures\": []}"
