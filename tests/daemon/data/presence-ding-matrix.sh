. ./common.sh
declare_agent dev 'command "cat"'
shadow flaky/pty <<<'[ "$1" = send ] && mkdir failed 2>/dev/null && echo "injected failure" >&2 && exit 1'
pty run -d --id lab.dev -- sh -c 'cat >heard'
[ "$(cat pty/lab.dev.pid)" = "$(row lab.dev | jq .pid)" ]
PATH=$CATALOG/flaky:$PATH st2 ping lab.dev --identity lab.dev --root net --interval 50 2>ding.log &
await grep -q "st2 ding: ready — found 0 existing unread message(s)" ding.log
for subject in first second; do
  st2 message send dev --root net --host lab --as requester --subject $subject -m body
done
await grep -q "injected failure" ding.log
await grep -q second heard
[ "$(grep -o '[a-z]* (from' heard | xargs)" = "first (from second (from" ]
[ "$(ls net/agents/lab/dev/resources/inbox | wc -l)" = 2 ]
kill $!
wait $!
