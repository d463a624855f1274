. ./common.sh
attach() { script -qefc "pty attach $*" /dev/null; }
starts() { grep -c '"type":"session_start"' pty/job.events.jsonl; }
exits 0 pty attach --help
says --no-restart

pty run -d --id job --tag keep=true -- sh -c 'echo waiting; read -r line; echo "got <$line>"; exit 37'
pty peek --plain --wait waiting -t 60 job
exits 3 pty run -- sh -c 'echo "quick $((1 + 1))"; exit 3'
says "quick 2"
exits 37 attach --no-restart job <<<early
says waiting
says "got <early>"
row job | jq -e '.status == "exited" and .exitCode == 37 and (.pid | type) == "number"'

dead=$(row job)
exits 1 attach --no-restart job <<<y
[ "$(tr -d '\r' <out | grep -vx y)" = 'Session "job" is not running (status: exited).' ]
exits 0 attach job <<<n
says "Restart? [Y/n] "
[ "$(row job) $(starts)" = "$dead 1" ]

exits 37 attach job <<<$'y\nagain'
says "got <again>"
[ "$(starts)" = 2 ]
jq -se 'all(.session == "job" and (.ts | type) == "string")' pty/job.events.jsonl

exits 0 pty restart -y job
first=$(row job | jq -c '[.pid, .createdAt]')
PTY_SESSION=other exits 1 pty attach job
[ "$(wc -l <err)" = 1 ]
: >out
{ await grep -q waiting out && printf '\034'; } | exits 0 attach job
exits 1 pty rm job
exits 0 pty restart -y job
row job | jq -e --argjson old "$first" '.status == "running" and .pid != $old[0] and .createdAt != $old[1]'
pty kill job
exits 0 pty rm job
[ "$(pty list --json)" = "[]" ]
[ -z "$(ls pty)" ]
