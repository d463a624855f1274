"""A CLI that cellrun.kdl declares, and one that nobody has."""

import json
import re

import pytest

from runner.cell.policy import read_policy
from runner.rehearsal.script import Failure
from runner.util.errors import UserError
from tests.live import ANSWERED, notices, rows_in, run_live, script_provider
from tests.schedule.nights import rows
from tests.support import ANSWER_ALL, CLIS, ROOT, require, team_kdl, wait_for

KEY = "invented-key-of-a-declared-cli-0123"
BLOCK = r"""
harness "chat" {
  secrets "CHAT_KEY"
  ready "^chat>"
  busy "thinking\\s*\\Z"
  quiet "300ms"
  one-shot "-p"
  error "^HTTP \\d+"
}
"""
# It drops whatever is typed in mid-turn, as a CLI may.
CHAT = f"""\
#!/bin/bash
echo "$CHAT_KEY $*" > "$CATALOG/launched"
[ "$1" = --die ] && {{ echo "$2" >&2; exit 1; }}
while printf 'chat> ' && read -r _; do
  echo thinking
  [ -e refuse ] && echo 'HTTP 401: no such key' && continue
  {{ {ANSWER_ALL} }} > /dev/null
  while read -r -t 0.2 _; do :; done
done
"""


def install(lab, name, text):
    lab.write(f"../bin/{name}", text)
    lab.env["PATH"] = f"{lab.base / 'bin'}:{lab.env['PATH']}"


def seat_cell(lab, command, judges=ANSWERED, files=None):
    kdl = team_kdl({"dev": command, "peer": "st2 message send dev -m hello"}, judges)
    lab.cell("c", kdl.replace('workspace "./work"', 'workspace "./work"; ding', 1), files)


@pytest.fixture
def chat(lab):
    install(lab, "chat", CHAT)
    lab.write("cellrun.kdl", BLOCK)
    lab.env["CHAT_KEY"] = KEY
    judge = 'judge "no key" { exec #"[ -z "$CHAT_KEY" ]"#; }'
    seat_cell(lab, "exec chat --model m1", f"{ANSWERED}\n{judge}", {"rehearsal/dev.sh": ANSWER_ALL})


def test_it_is_a_seat_that_gets_its_secret_and_its_notices_and_has_no_price(lab, chat):
    lab.commit()
    receipt = lab.eval("c")
    assert (receipt["verdict"], receipt["usage"]["api_equivalent_usd"]) == ("PASS", None), receipt
    assert [receipt["seats"][0][key] for key in ("harness", "model", "booted")] == [
        "chat",
        "m1",
        True,
    ]
    launched = (lab.run_folder(receipt) / "world/launched").read_text()
    assert launched == f"{'*' * len(KEY)} --model m1\n"
    assert notices(receipt, "unmetered") == [
        "dev: `chat` is a declared CLI, so the cost is unknown"
    ]
    assert [(row["harness"], row["model"]) for row in rows(lab.root / "evidence")] == [
        ("chat", "m1")
    ]
    assert "| chat |" in lab.cellrun("catalog").out


def test_a_dry_run_counts_it_and_a_budget_or_a_missing_secret_refuses_it(lab, chat):
    (cell,) = lab.cellrun("overnight", "--all", "--json").json["cells"]
    assert (cell["harness"], cell["model_seats"], cell["estimate_usd"]) == ("chat", 1, None)
    lab.write("cellrun.kdl", BLOCK + 'price "m1" input=1 output=1')
    done = lab.cellrun("eval", "c", "--budget", "5")
    assert (done.code, "`chat` is unpriced" in done.err) == (2, True)
    done = lab.cellrun("eval", "c", env={"CHAT_KEY": ""})
    assert (done.code, "export CHAT_KEY" in done.err) == (2, True)
    assert not lab.events("started")


@pytest.mark.parametrize("flags", [(), ("--real-cli",)])
def test_a_rehearsal_plays_it_with_the_stand_in(lab, chat, flags):
    receipt = lab.rehearse("c", *flags)
    assert (receipt["verdict"], receipt["seats"][0]["harness"]) == ("PASS", "chat")
    assert not (lab.run_folder(receipt) / "world/launched").exists()


def test_its_error_is_no_failure_of_the_team(lab, chat):
    lab.write("cells/c/fixture/work/refuse", "")
    receipt = lab.eval("c")
    assert (receipt["verdict"], receipt["reason"]) == ("INVALID", "provider-outage")
    assert receipt["provider_errors"][0]["message"] == "HTTP 401: no such key"


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("exec chat --die 'HTTP 401'", "boot"),
        ("chat --die 'HTTP 401' -p", "provider-outage"),
        ("chat --die 'no such file' -p", "judge-failed"),
    ],
)
@pytest.mark.rest_in_sweep
def test_an_error_with_which_it_exits_is_no_failure_of_the_team_either(lab, chat, command, reason):
    seat_cell(lab, f"sleep 1; {command}")
    receipt = lab.eval("c")
    assert (receipt["reason"], bool(receipt["provider_errors"])) == (reason, "HTTP" in command)


@pytest.mark.parametrize("command", ["./gemini sign", "PATH=$PWD:$PATH; opencode x", "./pi 3"])
def test_a_script_of_the_cells_own_may_have_the_name_of_a_cli(lab, command):
    files = {f"fixture/work/{name}": "#!/bin/sh\ntrue" for name in ("gemini", "opencode", "pi")}
    seat_cell(lab, command, files=files)
    preview = lab.cellrun("overnight", "--all", "--json").json
    assert (preview["cells"][0]["harness"], preview["warnings"]) == ("model-free", [])


@pytest.mark.parametrize(
    ("block", "said"),
    [
        ('harness "claude" { ready "a"; busy "b"; }', "is built in"),
        ('harness "./x" { ready "a"; busy "b"; }', "cannot name a harness"),
        ('harness "x" { busy "b"; }', "ready"),
        ('harness "x" { ready "a"; }', "nothing tells when `x` is idle"),
        ('harness "x" { ready "a*"; busy "b"; }', "matches an empty screen"),
        ('harness "x" { ready "("; busy "b"; }', "regular expression"),
        ('harness "x" { ready "a"; busy "b"; secrets "sk-abc"; }', "not the name of a variable"),
        ('harness "x" { ready "a"; busy "b"; }\n' * 2, "declared twice"),
    ],
)
def test_a_bad_declaration_is_refused_at_its_line(tmp_path, block, said):
    (tmp_path / "cellrun.kdl").write_text(block)
    with pytest.raises(UserError, match=r"cellrun\.kdl:\d") as raised:
        read_policy(tmp_path / "cellrun.kdl")
    assert said in str(raised.value)


@pytest.mark.parametrize(
    "command",
    [
        *(
            "exec aider",
            "/opt/bin/pi -p hi",
            "uvx aider-chat@1.0",
            "python3 -m aider",
            "uv run aider",
        ),
        *("node lib/.bin/pi", "/opt/bin/gemini -p hi"),
    ],
)
@pytest.mark.rest_in_sweep
def test_an_undeclared_cli_is_named_by_the_dry_run_and_refuses_a_rehearsal(lab, command):
    seat_cell(lab, command)
    assert "agent CLI" in lab.cellrun("overnight", "--all", "--json").json["warnings"][0]
    done = lab.cellrun("eval", "c", "--rehearse")
    assert (done.code, "c.kdl:3" in done.err, lab.events("started")) == (2, True, [])


def test_a_rehearsal_starts_no_hidden_cli_and_hands_out_no_providers_key(lab):
    install(lab, "aider", '#!/bin/sh\ntouch "$CATALOG/launched"')
    lab.write("cellrun.kdl", 'pass-env "DEEPSEEK_API_KEY" "OTHER_KEY"')
    lab.env |= {"DEEPSEEK_API_KEY": KEY, "GROQ_API_KEY": KEY, "OTHER_KEY": "other-0123456789"}
    seat = 'name=aid; ${name}er; echo "${#DEEPSEEK_API_KEY} ${#K} ${#OTHER_KEY}" > ../told'
    kdl = team_kdl({"dev": f"{seat}; st2 message send requester -m done"})
    lab.cell("c", f'env {{ K "$GROQ_API_KEY"; }}\n{kdl}')

    def left(receipt):
        world = lab.run_folder(receipt) / "world"
        return (world / "launched").exists(), (world / "told").read_text().split()

    started, (passed, expanded, other) = left(receipt := lab.rehearse("c"))
    assert "DEEPSEEK_API_KEY is unset" in notices(receipt, "key-withheld")[0]
    assert (started, passed, other) == (False, "0", "16")
    assert expanded != str(len(KEY))
    assert left(lab.eval("c")) == (True, [str(len(KEY)), str(len(KEY)), "16"])


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("failure", "flags"), [(None, ""), ("401", ""), ("529", ""), ("401", "-p")]
)
def test_the_manuals_block_seats_the_real_pi(lab, real_clis, failure, flags):
    require((CLIS / "pi").exists(), "pi, which bin/test installs with npm")
    page = (ROOT / "docs/how-to/use-another-cli.md").read_text()
    lab.write("cellrun.kdl", re.findall(r"(?s)```kdl\n(.*?)```", page)[0] + 'pass-env "PORT"')
    server = {"baseUrl": "http://127.0.0.1:PORT/pi/v1", "api": "openai-completions"}
    server |= {"apiKey": "OPENROUTER_API_KEY", "models": [{"id": "m1"}]}
    files = {
        "fixture/work/models.json": json.dumps({"providers": {"mock": server}}),
        "fixture/work/pi.sh": f"[ -e booted ] || {{ touch booted; exit; }}\n{ANSWER_ALL}",
    }
    settings = "mkdir -p ~/.pi/agent; sed s/PORT/$PORT/ models.json > ~/.pi/agent/models.json"
    launch = f"PI_OFFLINE=1 exec pi --provider mock --model m1 {flags} 'Stand by.'"
    seat_cell(lab, f"{settings}; {launch}", files=files)
    script_provider(lab, "pi", failure=failure and vars(Failure(failure)))

    receipt = run_live(lab, {"OPENROUTER_API_KEY": KEY}, exports="PORT=$port").json

    (request, *_) = rows_in(lab.base / "requests.jsonl")
    assert request["headers"]["authorization"] == f"Bearer {KEY}"
    if failure:
        assert (receipt["verdict"], receipt["reason"]) == ("INVALID", "provider-outage"), receipt
    else:
        assert (receipt["verdict"], receipt["ended_by"]) == ("PASS", "done"), receipt
        assert [event["heard"] for event in lab.events("ding")][:1] == [True]
    wait_for(lambda: not lab.processes(), "the server and the run's processes to go")
