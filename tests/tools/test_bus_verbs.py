"""`st2` on the flat bus, and the hook scripts, as a seat calls them."""

import json
import re

import pytest

from runner.util.python import own_command
from runner.world.toolbox import install_hooks


@pytest.fixture
def st2(bus):
    def call(actor, *args, code=0, **options):
        done = bus.run(["st2", *args], env={"ST_AGENT": actor} if actor else {}, **options)
        assert done.code == code, done.err
        return done.err if code else done.out

    return call


def test_a_message_is_sent_listed_read_answered_and_threaded(bus, st2):
    body = "---\ntitle: x\n---\nbody"
    name = st2("lead", "message", "send", "dev", "--subject", "plan", "--tags", "a,b", input=body)
    assert re.fullmatch(r"\d{13}-[0-9a-hjkmnp-tv-z]{6}\.md\n", name)
    name = name.strip()
    raw = f"---\nfrom: lead\nsubject: plan\ntags: a, b\n---\n{body}\n"
    assert (bus.catalog / "dev/inbox" / name).read_text() == raw
    assert st2("dev", "message", "ls") == f"# 1 message in dev inbox\n{name}  from lead  plan\n"
    assert st2("dev", "message", "read", name[14:20]) == (
        f"from:        lead\nsubject:     plan\ntags:        a, b\n\n{body}\n"
    )
    assert st2("other", "message", "read", "dev", name, "--raw", "--json") == raw
    assert st2("dev", "message", "ls", "--json") == (
        f'[{{"filename":"{name}","ts":{name[:13]},"from":"lead","subject":"plan",'
        '"inReplyTo":null,"tags":["a","b"],"priority":null}]\n'
    )
    assert st2("dev", "message", "ls", "--since", name[:13], "--count", "--json") == "0\n"
    assert st2("dev", "message", "archive", name) == "archived\n"

    answer = st2("dev", "message", "reply", name, "-m", "-1").strip()
    thanks = st2("lead", "message", "reply", answer, "-m", "thanks").strip()
    read = json.loads(st2("lead", "message", "read", answer, "--json"))
    assert (read["subject"], read["inReplyTo"], read["body"]) == ("re: plan", name, "-1\n")
    assert st2("x", "message", "thread", answer, "--tree").splitlines() == [
        f"{name}  from lead  plan",
        f"  {answer}  from dev  re: plan",
        f"    {thanks}  from lead  re: plan",
    ]


def test_mistakes_get_errors_that_teach(bus, st2):
    st2("gb.fix", "status", "--set", "available")
    warned = bus.run(["st2", "message", "send", "gb.fx", "--as", "a", "-m", "hi"])
    assert (warned.code, "did you mean 'gb.fix'?" in warned.err) == (0, True)
    assert st2(None, "message", "ls", code=1) == (
        "Error: no acting identity: pass --as or set $ST_AGENT\n"
    )
    assert "`st2 message ls` lists" in st2("a", "message", "read", "../../etc/passwd", code=1)
    assert "not a valid id" in st2("a", "message", "send", "../up", "-m", "x", code=1)
    assert "did you mean `archive`?" in st2("a", "message", "archve", code=2)
    assert "-m, --message <TEXT>" in st2("a", "message", "send", "b", "the text", code=2)
    assert "cannot be used with" in st2("a", "--catalog", "x", "status", "--root", "y", code=2)
    assert "not a status that can be set" in st2("a", "status", "--set", "unknown", code=1)
    assert "Example:\n  st2 message reply" in st2("a", "help", "message", "reply")


def test_status_context_and_resources_work_for_a_flat_id(bus, st2):
    assert st2("dev", "status", "dev", "--set", "busy") == "status: busy\n"
    assert st2("dev", "agents") == "dev\tbusy\t\n"
    assert st2("dev", "context", "read") == ""
    assert st2("dev", "context", "write", input="item 3\n") == ""
    st2("dev", "context", "append", "--decision", "Keep it.", "--why", "callers")
    assert re.fullmatch(
        r"item 3\n# decisions/\n- \d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ Keep it\. why: callers\.\n",
        st2("dev", "context", "read", "--full"),
    )
    assert st2("dev", "context", "read", "--fresh-within", "0") == ""
    link = st2("dev", "resource", "add", "file:a", "--title", "A", "--tag", "x,y").strip()
    assert st2("dev", "resource", "ls") == f"# 1 resource for dev\n{link}  file:a  A\n"
    assert st2("dev", "resource", "read", link) == "url:      file:a\ntitle:    A\ntags:     x, y\n"
    assert st2("dev", "resource", "remove", link) == "removed\n"
    assert "is not a URL" in st2("dev", "resource", "add", "nothing", code=1)


def test_a_declared_agent_has_its_own_layout_and_a_package_json_declares_nobody(bus, st2):
    bus.write("../catalog/agents/box/dev/agent.kdl", 'agent { command "true"; }')
    bus.write("../catalog/app/package.json", '{"type": "module"}')
    for recipient in ("dev", "box.dev", "package"):
        st2("lead", "message", "send", recipient, "-m", "hi", "--catalog", bus.catalog)
    assert len(list(bus.catalog.glob("agents/box/dev/resources/inbox/*.md"))) == 2
    assert len(list(bus.catalog.glob("package/inbox/*.md"))) == 1


@pytest.mark.parametrize(
    "command",
    [("st2", "message", "send", "a", "-m", "x"), ("st2", "status"), ("pty", "list", "--json")],
)
def test_the_quick_verbs_load_nothing_slow(bus, command):
    (bus.catalog / "a/inbox").mkdir(parents=True)
    python, *rest = own_command(f"runner.tools.{command[0]}", *command[1:])
    done = bus.run([python, "-X", "importtime", *rest], env={"ST_AGENT": "a"})
    loaded = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert (done.code, "runner.tools.verbs" in loaded) == (0, True)
    assert not loaded & {"re", "enum", "json", "typing", "dataclasses", "pathlib", "site", "socket"}


@pytest.fixture
def hook(bus):
    install_hooks(bus.base / "hooks")

    def call(name, input="{}", agent="dev"):
        env = {"ST_AGENT": agent, "ST_SUPERVISOR": "lead", "XDG_STATE_HOME": str(bus.base)}
        return bus.run([bus.base / "hooks" / f"{name}.sh"], env=env, input=input)

    return call


def test_the_session_hooks_bring_back_the_context_and_the_inbox(st2, hook):
    assert hook("claude-pre-compact").code == 0
    assert "git status" in st2("dev", "context", "read")
    st2("dev", "context", "write", input="item 3")
    assert hook("codex-pre-compact").out == ""
    block = '<context source="st2/context/now.md" agent="dev">\nitem 3\n</context>\n\n'
    woken = hook("claude-session-start")
    assert (woken.code, woken.out, woken.err.startswith(block)) == (2, "", True)
    assert hook("claude-session-start", agent="../bad").code == 2

    name = st2("lead", "message", "send", "dev", "--subject", "plan", "-m", "x").strip()
    row = f"- {name}  lead  Subject: plan"
    given = hook("codex-session-start").json["hookSpecificOutput"]["additionalContext"]
    assert given.startswith(block)
    assert given.endswith(f"\n\n## st2 inbox (1 unread)\n{row}")
    blocked = hook("codex-stop").json
    assert (blocked["decision"], blocked["reason"].endswith(f"(1 new)\n{row}")) == ("block", True)
    assert hook("codex-stop").out == ""


@pytest.mark.parametrize(
    ("event", "status", "told"),
    [
        ({"error": "max_output_tokens"}, "busy", False),
        ({"error": "rate_limit"}, "away", False),
        ({"error_type": "billing_error"}, "offline", True),
        ({"error": "server_error"}, "away", True),
    ],
)
def test_a_failed_turn_sets_the_status_and_may_tell_the_supervisor(st2, hook, event, status, told):
    st2("dev", "status", "--set", "busy")
    assert hook("claude-stop-failure", json.dumps(event)).code == 0
    assert st2("dev", "status") == f"{status}\n"
    assert (
        f"agent dev stopped: {next(iter(event.values()))}" in st2("lead", "message", "ls")
    ) == told
