"""What a team cannot reach of the operator's: secrets always, and with `hermetic` all the rest."""

import json
import os
import pwd
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from runner.cell.policy import read_policy
from runner.run.network.gate import admits
from runner.run.network.tunnel import Address
from runner.sandbox.confine import loopback_only
from runner.util.errors import UserError
from tests import company
from tests.live import ANSWERED, KEYS, SEATS, rows_in, run_live, with_provider
from tests.support import ANSWER_ALL, CELLRUN, ROOT, finish, require, team_kdl, wait_for


@pytest.fixture(autouse=True)
def _namespaces():
    require(loopback_only(), "bubblewrap, for a loopback-only network")


@pytest.fixture
def home(lab):
    """One outside /tmp, all of which is hidden anyway. The checkout itself may be in there."""
    places = (ROOT / ".eval-runs", Path(pwd.getpwuid(os.getuid()).pw_dir))
    shown = [it for it in places if {Path("/tmp"), Path("/var/tmp")}.isdisjoint(it.parents)]
    require(shown, "a folder outside /tmp")
    shown[0].mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=shown[0], prefix="cellrun-test-home-") as name:
        shutil.copy(lab.home / ".gitconfig", name)
        lab.env["HOME"] = name
        yield Path(name)


def readable(lab, paths, more="", **options):
    """Which of the files a seat can read, and which a judge can. Each holds its own path."""
    look = f'for file in {shlex.join(map(str, paths))}; do cat "$file" 2>/dev/null; done; true'
    judge = 'judge "j" { exec "bash $CATALOG/work/look.sh"; }'
    kdl = team_kdl({"dev": "bash look.sh >seen"}, judge, more=more)
    lab.cell("c", kdl, {"fixture/work/look.sh": look})
    for path in (path for path in paths if not path.exists()):
        lab.write(path, f"{path}\n")
    receipt = lab.run([*loopback_only(), *CELLRUN, "eval", "c", "--json"], **options).json
    seen = (lab.run_folder(receipt) / "world/work/seen").read_text().split()
    return [Path(it) for it in seen], [
        Path(it) for it in receipt["judges"][0]["output_tail"].split()
    ]


@pytest.mark.parametrize("without", ["", "bubblewrap"])
def test_credential_stores_are_hidden_from_seats_and_judges_unless_exposed(lab, home, without):
    names = (
        ".kube/config",
        ".config/gcloud/credentials.db",
        ".gnupg/key",
        "keys/aws",
        ".npmrc",
        "notes",
    )
    lab.write("cellrun.kdl", 'expose "~/.npmrc"')
    env = {"CELLRUN_WITHOUT": without, "AWS_SHARED_CREDENTIALS_FILE": str(home / "keys/aws")}
    left = [home / ".npmrc", home / "notes"]
    assert readable(lab, [home / name for name in names], env=env) == (left, left)


def test_no_instruction_file_of_a_parent_folder_can_be_read(lab, home):
    above = [home / name for name in ("AGENTS.md", "CLAUDE.local.md", "scratch.txt")]
    (home / "tmp").mkdir()
    assert readable(lab, above, env={"TMPDIR": str(home / "tmp")})[0] == above[-1:]


@pytest.mark.sweep
def test_hermetic_hides_the_home_but_for_toolchains_and_passed_folders(lab, home):
    needed = [home / "sdk/go/lib/std", home / ".local/lib/tool/data", home / "models/weights"]
    private = [home / "notes", home / ".local/share/diary", home / "sdk/other"]
    for folder in ("sdk/go/bin", ".local/bin"):
        (home / folder).mkdir(parents=True)
    needed.append(script := home / "papers/tidy.sh")
    private.append(home / "papers/tax")
    (home / ".local/bin/tidy").symlink_to(script)
    lab.write("cellrun.kdl", 'pass-env "MODELS"')
    path = f"{home}/sdk/go/bin:{home}/.local/bin:{lab.env['PATH']}"
    env = {"PATH": path, "MODELS": str(home / "models")}
    assert readable(lab, needed + private, env=env)[0] == needed + private
    assert readable(lab, needed + private, "hermetic", env=env) == (needed, needed)


def test_history_is_hidden_though_git_will_not_say_where_it_is(lab, home):
    lab.root = home / "corpus"
    lab.write("cells/c/judges/key", "the answer\n")
    lab.commit()
    assert (
        lab.sh(f"git worktree add -q {home}/twin; git config core.repositoryformatversion 9").code
        == 0
    )
    assert lab.sh("git status").code != 0
    paths = [lab.root / ".git/HEAD", home / "twin/cells/c/judges/key", home / "notes"]
    assert readable(lab, paths)[0] == paths[-1:]


@pytest.mark.parametrize("more", ["", "hermetic"])
def test_one_runs_judge_cannot_touch_another_runs_world(lab, more):
    lab.cell("other", team_kdl({"dev": "touch mine; sleep 600"}))
    other = lab.start("eval", "other")
    [mine] = wait_for(lambda: list(lab.tmp.glob("*/catalog/work/mine")))
    judge = f'judge "j" {{ exec "rm -f {mine}; touch /tmp/$$.scratch && rm /tmp/$$.scratch"; }}'
    lab.cell("c", team_kdl({"dev": "true"}, judge, more=more))
    assert lab.eval("c")["verdict"] == "PASS"
    assert mine.exists()
    other.terminate()
    finish(other)


FETCH = """\
import http.server, sys, threading, urllib.request
own = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=own.serve_forever, daemon=True).start()
for url in (f"http://localhost:{own.server_port}", *sys.argv[1:]):
    try:
        print(urllib.request.urlopen(url, timeout=60).status)
    except OSError as error:
        print("403" if "403" in str(error) else "closed")
"""
TWO_SERVERS = f"""
for port in 8001 8002; do {sys.executable} -m http.server -b 0.0.0.0 $port >/dev/null 2>&1 & done
for port in 8001 8002; do until (: </dev/tcp/127.0.0.1/$port) 2>/dev/null; do sleep 0.05; done; done
"$@"; kill $(jobs -p)
"""
URLS = "http://127.0.0.1:8001 http://127.0.0.1:8002 http://127.0.0.2:8001 http://127.0.0.2:8002"


@pytest.mark.parametrize(
    ("without", "level", "seen", "refused"),
    [
        ("", "full", "200 200 closed 200 403 403", ["127.0.0.1:8002"]),
        ("bubblewrap", "partial", "200 200 200 200 403 403", []),
    ],
)
def test_only_allowed_hosts_are_reached_and_a_judge_reads_the_rest(
    lab, without, level, seen, refused
):
    allow = 'hermetic { allow "localhost:8001" "127.0.0.2:8001"; }'
    seats = {"dev": f"python fetch.py {URLS} https://answers.invalid >seen"}
    judge = 'judge "stayed in" { exec "! grep invalid $CELLRUN_EVIDENCE/refused-hosts.txt"; }'
    lab.cell("c", team_kdl(seats, judge, more=allow), {"fixture/work/fetch.py": FETCH})
    inside = [*loopback_only(), "bash", "-c", TWO_SERVERS, "-", *CELLRUN, "eval", "c", "--json"]
    receipt = lab.run(inside, env={"CELLRUN_WITHOUT": without}).json
    assert (lab.run_folder(receipt) / "world/work/seen").read_text().split() == seen.split()
    assert receipt["refused_hosts"] == [*refused, "127.0.0.2:8002", "answers.invalid:443"]
    assert (receipt["hermetic"], receipt["verdict"]) == (level, "FAIL")
    assert lab.run([*loopback_only(), *CELLRUN, "regrade", "last"]).code == 1


@pytest.mark.usefixtures("real_clis")
def test_both_real_clis_pass_and_a_second_local_server_is_refused(lab):
    turn = "python fetch.py http://127.0.0.1:8002 >>seen\n" + ANSWER_ALL
    files = {f"fixture/work/{name}.sh": turn for name in SEATS} | {"fixture/work/fetch.py": FETCH}
    lead = "mkdir once 2>/dev/null && st2 message send claude -m hi && exit\n"
    files["fixture/work/codex.sh"] = f"{lead}st2 message send requester -m done"
    lab.cell("c", team_kdl(dict(reversed(SEATS.items())), ANSWERED, more="hermetic"), files)
    inside = ["bash", "-c", TWO_SERVERS, "-", *CELLRUN, "eval", "c", "--json"]
    receipt = with_provider(lab, inside, KEYS).json
    assert (receipt["verdict"], receipt["refused_hosts"]) == ("PASS", ["127.0.0.1:8002"])
    assert receipt["usage"]["output_tokens"] == sum(
        it["output"] for it in rows_in(lab.base / "served")
    )


@pytest.mark.sweep
@pytest.mark.usefixtures("real_clis")
def test_tls_to_the_models_host_is_tunnelled_through_the_operators_own_proxy(lab):
    lab.write("../home/.codex/auth.json", json.dumps(company.chatgpt_login(0, 86_400)))
    kdl = team_kdl({"dev": SEATS["codex"]}, ANSWERED, more="hermetic")
    lab.cell("c", kdl, {"fixture/work/codex.sh": ANSWER_ALL})
    exports = "HTTPS_PROXY=http://127.0.0.1:$port CODEX_CA_CERTIFICATE=../authority.pem"
    receipt = run_live(lab, {}, exports=exports).json
    assert (receipt["verdict"], receipt["hermetic"]) == ("PASS", "full"), receipt["detail"]


@pytest.mark.parametrize(
    ("allowed", "asked", "expected"),
    [
        ("pypi.org", "PyPI.org.:443", True),
        ("pypi.org", "pypi.org:22", False),
        ("pypi.org", "pypi.org.evil.invalid:443", False),
        ("*.npmjs.org", "a.b.npmjs.org:80", True),
        ("*.npmjs.org", "notnpmjs.org:443", False),
        ("https://gate.invalid/v1", "gate.invalid:80", False),
        ("db.invalid:443", "db.invalid:80", False),
    ],
)
def test_a_host_is_admitted_only_as_written(allowed, asked, expected):
    assert admits(allowed, Address.of(asked)) == expected


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('hermetic { allow "https://pypi.org/simple"; }', "is not a host"),
        ('hermetic { allow "localhost"; }', "needs its port"),
        ("limits memory=8", "takes a size"),
        ('expose ".ssh"', "is not a whole path"),
        ('expose "/"', "would give back every credential"),
        ("hermetic #false", "takes no value"),
        ("limits processes=0", "`processes` on `limits`"),
    ],
)
def test_a_wrong_setting_is_refused_at_its_line(lab, text, said):
    with pytest.raises(UserError, match=f"cellrun.kdl:2.*{said}"):
        read_policy(lab.write("cellrun.kdl", f"schema 1\n{text}"))


def test_judges_start_while_many_other_runs_end(lab):
    """Each folder that goes can spoil one try, and there are fewer of them than tries."""
    churn = f"""
    until [ -e {lab.base}/judging ]; do sleep 0.01; done
    mkdir cellrun-run-{{1..9}}
    for n in {{1..150}}; do mkdir cellrun-run-$((n + 9)); rmdir cellrun-run-$n; sleep 0.003; done
    """
    lab.popen(["bash", "-c", churn], cwd=lab.tmp)
    judges = "\n".join(f'judge "j{number}" {{ exec "true"; }}' for number in range(10))
    step = f'run "s" {{ command "touch {lab.base}/judging"; }}'
    lab.cell("c", f'eval {{ {step}; max-timeout "60s"; judges {{\n{judges}\n}}; }}')
    receipt = lab.eval("c")
    assert receipt["verdict"] == "PASS", receipt["detail"]
