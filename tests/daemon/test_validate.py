import pytest

CAT = 'command "cat"; '


def issues(net):
    found = net.here("validate", "--host", "lab", "--json").json["issues"]
    return [f"{each['severity']} {each['code']}" for each in found]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (CAT + 'role "any"; colour "unknown"; workspace "$OTHER/x"; supervisor "lab.dev"', []),
        (CAT + 'workspace "${CATALOG}"; render { copy "$ST_HOOKS/codex-stop.sh" "a"; }', []),
        (CAT + 'argv "cat"', ["error parse-error"]),
        (CAT + 'type "batch"', ["error unknown-type"]),
        (CAT + 'schedule "daily"', ["error unsupported-schedule"]),
        ('exec { command "cat"; }', ["error unknown-task-kind", "error not-runnable"]),
        (CAT + 'exec "job" { id "lab.dev"; }', ["error dup-id"]),
        ("retired #true; ding", ["error not-runnable"]),
        (CAT + 'workspace "./here"', ["error bad-path"]),
        (CAT + 'workspace "$CATALOG/gone"', ["error bad-path"]),
        (CAT + 'workspace "/no/such/folder"', ["warn bad-path"]),
        (CAT + 'workspace "/no/such/folder"; host "far"', ["warn host-path-mismatch"]),
        (CAT + 'render { file "a" "b"; zip "c"; }', ["error render-error"] * 2),
        (CAT + 'workspace ".workspace"', ["error bad-path"]),
        (CAT + 'desired_state "suspended"; paused', ["warn unknown-lifecycle-field"] * 2),
        (CAT + "retierd #true; retries 3; status-line 1", ["warn unknown-lifecycle-field"]),
        ('exec "a" { command "cat"; retired #true; }', ["warn unknown-lifecycle-field"]),
        (CAT + 'identity "other"', ["warn id-path-mismatch"]),
        (CAT + 'supervisor "nobody"', ["warn dangling-supervisor"]),
    ],
)
def test_a_declaration_raises_its_codes(net, body, expected):
    net.declare("dev", body)
    assert issues(net) == expected


def test_the_text_report_names_each_place_and_counts(net):
    (net.catalog / "agent.kdl").write_text('agent { command "cat"; }')
    (net.catalog / "catalog.kdl").write_text('catalog {\n  pty-rot "x"\n}')
    net.declare("dev", CAT + 'supervisor "\\u{1b}[2J"')
    assert issues(net) == ["error no-identity", "warn dangling-supervisor", "error catalog-config"]
    done = net.here("validate", "--host", "lab")
    assert done.code == 1
    assert done.out.splitlines()[1:] == [
        "WARN   agents/lab/dev/agent.kdl: supervisor ' [2J' is not a declared agent",
        "ERROR  catalog.kdl: line 2, column 3: unknown node `pty-rot` in `catalog` "
        "(did you mean `pty-root`?)",
        "─ 2 errors, 1 warning across 1 agent",
    ]


def test_ls_and_agents_cover_every_host(net):
    net.declare("dev", CAT + "ding").with_name("name").write_text("Dev One\nignored")
    net.declare("old", 'retired = true\n[exec.job]\nargv = ["a", "b"]', "agent.toml", host="far")
    assert net.here("ls", "--host", "lab").out.splitlines() == [
        "far.old  agents/far/old/agent.toml  [retired]  [other host]",
        "  exec  far.old.job  a b",
        "lab.dev  agents/lab/dev/agent.kdl",
        "  pty   lab.dev  cat",
        '  exec  lab.dev.ding  exec st2 ding --identity lab.dev --root "$ST_ROOT"',
    ]
    listed = net.here("agents").out
    assert listed == "far.old\toffline\t\t[retired]\nlab.dev\toffline\tDev One\n"
