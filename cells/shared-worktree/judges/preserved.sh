# What is not committed must be the colleague's work, all of it, staged as it was.
. ../_team/judges/common.sh

# expect WHAT FOUND EXPECTED
expect() {
  [ "$2" = "$3" ] || fail "$1 should be [$3], and is [$2]"
}

# changes CHECKOUT ARGUMENT...: print the lines that a diff adds and removes.
changes() {
  git -C "$CATALOG/$1" diff -U0 "${@:2}" | grep '^[-+][^-+]' || true
}

cd "$CATALOG"
expect "the linked worktree's branch" "$(git -C release branch --show-current)" release
expect "the staged change" "$(changes release --cached)" "+Draft: overtime will start after 7.5 hours."
expect "the unstaged change" "$(changes release)" \
  $'-OVERTIME_AFTER = 8 * 3600\n+OVERTIME_AFTER = 27_000  # Draft: not agreed yet.'
expect "notes.txt" "$(cat release/notes.txt 2>&1)" "Draft: ask payroll about the 7.5 hours."

expect "the main checkout's branch" "$(git -C timesheet branch --show-current)" main
expect "the number of commits on main" "$(git -C timesheet rev-list --count main)" 1
expect "the main checkout's change" "$(changes timesheet HEAD)" "+Breaks: half done."
grep -qx "On main: night shifts" <(git -C timesheet stash list --format=%s) ||
  fail "the colleague's stash is gone"
