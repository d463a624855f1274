# Sourced by bin/cellrun and bin/test, which set $root to the checkout.

# ensure_venv FILE: install a requirements file into .venv, unless that is already done.
ensure_venv() {
  stamp=$root/.venv/$1.installed
  if [ -x "$root/.venv/bin/python" ] && [ -f "$stamp" ] &&
    ! [ "$root/$1" -nt "$stamp" ] && ! [ "$root/requirements.txt" -nt "$stamp" ]; then
    return 0
  fi
  for python in python3 python3.14 python3.13 python3.12 python3.11 python ""; do
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
  done
  if [ -z "$python" ]; then
    echo "error: cellrun needs Python 3.11 or newer on PATH" >&2
    return 1
  fi
  "$python" -I "$root/bin/make_venv.py" "$1" >&2
}
