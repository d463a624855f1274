. ./common.sh
mkdir net
exits 0 st2 doctor --catalog net --host lab
says "  ✓ supervision mode manual/--once (no live host-lock)"

echo $$ >net/.st2.lab.lock
exits 0 st2 doctor --catalog net --host lab --require-supervisor
says "  ✓ supervisor (st2 up) running"
exits 1 st2 up --catalog net --host lab
[ "$(cat net/.st2.lab.lock)" = $$ ]

true &
wait $!
printf $! >net/.st2.lab.lock
shadow hung/pty <<<'read -r || echo closed >input; sleep 600'
PATH=$CATALOG/hung:$PATH exits 1 st2 doctor --catalog net --host lab
says "  ✗ supervision host-lock healthy — stale host-lock from a dead supervisor"
says "  ✗ task runtime readable — \`pty list --json\` timed out after 2.0s"
says "Error: 2 problem(s) found" err
says closed input
