. ./common.sh
declare_agent dev 'exec "job" { command "echo out $$; echo err $$ >&2; exec sleep 600"; }'
log=net/logs/lab.dev.job.log
once
first=$(exec-pid lab.dev.job)
[ "$(wc -c <state/st2/lab/exec/lab.dev.job.pid)" = ${#first} ]
read -r _ _ _ _ group session terminal _ <"/proc/$first/stat"
[ "$group $session $terminal" = "$first $first 0" ]
[ "$(readlink "/proc/$first/fd/0")" = /dev/null ]
[ "$(pty list --json)" = "[]" ]
await grep -q "err $first" $log
says "out $first" $log

kill -- "-$first"
once
says "  launched (1): lab.dev.job"
second=$(exec-pid lab.dev.job)
await grep -q "err $second" $log
says "out $first" $log.1

exits 0 st2 down --catalog net --host lab
await is-dead "$second"
[ "$(exec-pid lab.dev.job)" = "$second" ]
[ "$(ls net/logs | xargs)" = "lab.dev.job.log lab.dev.job.log.1" ]

sed -i '1a retired #true' net/agents/lab/dev/agent.kdl
once
says "  gc (1): lab.dev.job"
[ -z "$(find net/logs state/st2/lab/exec -type f)" ]
