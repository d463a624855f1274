. ./common.sh
sh -c 'set -o pipefail'
st2 pty run -d --id psp -- sh -c 'read -r line; echo "got <$line>"; cat'
exits 0 pty list
says "(psp)"
st2 pty send psp --with-delay 0 --seq hello --seq key:return
st2 pty peek --plain --wait "got <hello>" -t 60 psp
exits 0 env -u PTY_ROOT pty list
lacks psp
st2 pty kill psp
st2 pty ls --json | jq -e '.[0].name == "psp" and .[0].status == "exited"'
