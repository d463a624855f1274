"""Live runs whose provider is our scripted server, in a network namespace of their own."""

import json
import shlex
import sys
from collections import Counter

from runner.rehearsal.script import Rehearsal
from runner.sandbox.confine import loopback_only
from tests.support import CELLRUN, CLAUDE, CLIS, CODEX, ROOT

SEATS = {"claude": CLAUDE, "codex": CODEX}
KEYS = {
    "ANTHROPIC_API_KEY": "sk-ant-invented-7h3q9x1m5v8c2k6w0zjrdb",
    "OPENAI_API_KEY": "sk-invented-t4n8y2p6f0g3l7s1u5eabcoiq",
    "GEMINI_API_KEY": "invented-d5r1k9w3b7m2x6h0q4zcvn",
}
URLS = (
    "ANTHROPIC_BASE_URL=http://127.0.0.1:$port/claude "
    "OPENAI_BASE_URL=http://127.0.0.1:$port/codex/v1 "
    "GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:$port/gemini"
)
ANSWERED = 'judge "answered" { exec "ls $CATALOG/requester/inbox/*.md"; }'
KINDS = {
    "input": "input_tokens",
    "cache_read": "cache_read_input_tokens",
    "output": "output_tokens",
}


def script_provider(lab, harness, **part):
    """What the provider answers to a CLI. By default each turn runs `<harness>.sh`."""
    usual = Rehearsal(lab.base).part(lab.base, harness) | {"script": f"{harness}.sh", "env": {}}
    usual |= {"owner": harness, "harness": harness, "one_shot": False, "cwd": str(lab.base)}
    lab.write(f"../parts/{harness}.json", json.dumps(usual | part))


def with_provider(lab, argv, env, exports=URLS):
    """Run a command beside `tests.company`, whose port `exports` can name as $port."""
    for harness in SEATS:
        if not (lab.base / f"parts/{harness}.json").exists():
            script_provider(lab, harness)
    server = shlex.join([sys.executable, "-m", "tests.company", str(lab.base)])
    script = f"""
    coproc SERVER {{ cd {shlex.quote(str(ROOT))}; exec {server}; }}
    read -r port <&"${{SERVER[0]}}"
    env {exports} {shlex.join(map(str, argv))}
    code=$?
    kill "$SERVER_PID"
    exit $code
    """
    path = {"PATH": f"{CLIS}:{lab.env['PATH']}"}
    return lab.run([*loopback_only(), "bash", "-c", script], env=path | env)


def run_live(lab, env, *flags, exports=URLS):
    return with_provider(lab, [*CELLRUN, "eval", "c", "--json", *flags], env, exports)


def rows_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def served(lab, receipt):
    """The replies of a rehearsal's server."""
    return rows_in(lab.run_folder(receipt) / "served.jsonl")


def assert_usage_is_what_was_served(lab, receipt):
    total = Counter()
    for row in served(lab, receipt):
        total.update({(row["owner"], kind): row[kind] for kind in KINDS})
    counted = {
        (seat["owner"], kind): seat[field]
        for seat in receipt["usage"]["seats"]
        for kind, field in KINDS.items()
    }
    assert counted == total
    assert receipt["usage"]["output_tokens"] == sum(row["output"] for row in served(lab, receipt))


def notices(receipt, kind):
    return [notice["text"] for notice in receipt["notices"] if notice["kind"] == kind]
