. ./common.sh
for name in owner sibling; do
  mkdir -p net/work/$name
  declare_agent $name 'workspace "$CATALOG/work/'$name'"
    exec "job" { id "'$name'-job"; command "exec sleep 600"; }
    exec "other" { command "exec sleep 600"; }
    render { file "mark" "$ST_AGENT"; }'
done
shadow spy/pty <<<'echo "$*" >>"$CATALOG/../calls"'
PATH=$CATALOG/spy:$PATH
exits 0 st2 up --help
says "--task <TASK>"
exits 1 st2 up --catalog net --host lab --once --agent owner
says "--agent requires --materialize-only" err
exits 1 st2 up --catalog net --host lab --task owner-job
says "--task requires --once or --materialize-only" err
exits 1 st2 up --catalog net --host lab --once --task nothing
[ -z "$(find net/work -type f)" ]
[ ! -e calls ]

once --task lab.owner.job
[ "$(cat out)" = "reconcile pass on host 'lab':"$'\n'"  launched (1): owner-job" ]
[ "$(cat calls)" = "list --json" ]
[ "$(find net/work -type f) $(ls state/st2/lab/exec)" = "net/work/owner/mark owner-job.pid" ]

exits 0 st2 up --catalog net --host lab --materialize-only --agent lab.sibling
[ "$(cat net/work/sibling/mark) $(cat calls)" = "lab.sibling list --json" ]
