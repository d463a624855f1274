"""Small cells to probe."""

WAIVER = 'waiver {{ rule "{}"; rationale "Known."; approver "owner"; expiry "{}"; {} }}\n'


def waiver(probe, *, expiry="2999-01-01", condition=None):
    return WAIVER.format(probe, expiry, f'condition "{condition}"' if condition else "")


def judge(name, script):
    return f'judge "{name}" {{ exec ##"cd "$CATALOG"; {script}"##; }}\n'


def teamless(lab, name, judges, probes=None, files=None, step="echo right >answer"):
    """A cell of one step. `probes` maps names to a probe.kdl and an after.sh."""
    files = dict(files or {})
    for probe, (declaration, after) in (probes or {}).items():
        files |= {f"probes/{probe}/probe.kdl": declaration, f"probes/{probe}/after.sh": after}
    body = f'copy "./fixture"\nrun "work" {{ command ##"{step}"##; }}\nmax-timeout "120s"'
    return lab.cell(name, f"eval {{\n{body}\njudges {{\n{judges}}}\n}}\n", files)


def states(report):
    return {probe["name"]: probe["state"] for probe in report["probes"]}


def pairs(report, name):
    probe = next(each for each in report["probes"] if each["name"] == name)
    return {pair["judge"]: pair["state"] for pair in probe["judges"]}


def reasons(report):
    return [(each["cause"], each["probe"]) for each in report["reasons"]]


RIGHT = judge("answer", "grep -q right answer || { echo wrong answer; exit 1; }")
CAUGHT = ('class "defect"\ncaught-by "answer" match="wrong"', "echo no >answer")
MISSED = ('class "defect"\ncaught-by "answer"', "echo not right >answer")
