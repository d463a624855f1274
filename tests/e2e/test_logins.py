"""Logins, gateways and installs, as users and their companies have them, with the real CLIs."""

import json
import os
import shutil
from pathlib import Path

import pytest

from runner.rehearsal.script import Failure
from tests import company
from tests.live import (
    ANSWERED,
    KEYS,
    SEATS,
    rows_in,
    run_live,
    script_provider,
    with_provider,
)
from tests.support import ANSWER_ALL, CELLRUN, CLIS, CODEX, team_kdl

pytestmark = pytest.mark.usefixtures("real_clis")

THROUGH_THE_PROXY = "HTTPS_PROXY=http://127.0.0.1:$port CODEX_CA_CERTIFICATE=../authority.pem"


def answering(lab, seats, before=""):
    scripts = {f"fixture/work/{harness}.sh": before + ANSWER_ALL for harness in SEATS}
    lab.cell("c", team_kdl(seats, ANSWERED), scripts)


def requests(lab, ending):
    return [row for row in rows_in(lab.base / "requests.jsonl") if ending in row["path"]]


@pytest.mark.parametrize(
    ("seconds_left", "refreshes"),
    [
        (600, 1),
        (-5, 1),
        (86_400, 0),
    ],
)
@pytest.mark.sweep
def test_a_chatgpt_login_is_refreshed_once_if_need_be_and_no_seat_can_spend_it(
    lab, seconds_left, refreshes
):
    real = lab.write(
        "../home/dotfiles/auth.json", json.dumps(company.chatgpt_login(0, seconds_left))
    )
    (lab.home / ".codex").mkdir()
    (lab.home / ".codex/auth.json").symlink_to(real)
    script_provider(lab, "codex", plan_use={"weekly": 55})
    search = f'cat "$CODEX_HOME/auth.json" {real} | grep -o "works-once\\|access_token" >>found\n'
    answering(lab, {"dev": CODEX, "peer": CODEX.replace("'Stand by.'", "")}, before=search)
    done = run_live(lab, {}, "--keep", exports=THROUGH_THE_PROXY)
    receipt = done.json
    assert receipt["verdict"] == "PASS", done.out
    assert len(requests(lab, "/oauth/token")) == refreshes
    tokens = json.loads(real.read_text())["tokens"]
    assert tokens["refresh_token"].startswith(f"works-once-{refreshes}-")
    assert set(Path(receipt["catalog"], "work/found").read_text().split()) == {"access_token"}
    assert receipt["usage"]["output_tokens"] == sum(
        it["output"] for it in rows_in(lab.base / "served")
    )
    assert [(it["window_minutes"], it["used_percent"]) for it in receipt["plan_use"]] == [
        (10_080, 55)
    ]

    left = [path for top in (lab.root, lab.tmp) for path in top.rglob("*") if path.is_file()]
    for private in (company.EMAIL, company.ACCOUNT, company.USER, tokens["access_token"][-18:]):
        assert [path for path in left if private.encode() in path.read_bytes()] == []


def test_a_login_that_cannot_be_refreshed_refuses_the_run_and_is_left_as_it_was(lab):
    stored = lab.write("../home/.codex/auth.json", text := json.dumps(company.chatgpt_login(7, -5)))
    answering(lab, {"dev": CODEX})
    done = run_live(lab, {}, exports=THROUGH_THE_PROXY)
    assert (done.code, stored.read_text()) == (2, text)
    assert "would expire during the run" in done.err
    assert not requests(lab, "/responses")


@pytest.mark.sweep
def test_gateways_in_the_clis_own_settings_are_used_and_a_stray_key_is_not(lab):
    headers = "X-Cost-Centre: evaluations\nX-Gateway-Key: gw-31f8a0c7d5e92b64"
    claude = {"ANTHROPIC_BASE_URL": "URL/claude", "ANTHROPIC_AUTH_TOKEN": "for-the-gateway-alone"}
    claude["ANTHROPIC_CUSTOM_HEADERS"] = headers
    lab.write("../home/.claude/settings.json", json.dumps({"env": claude}))
    codex = """
    model_provider = "firm"
    [model_providers.firm]
    name = "Our gateway"
    base_url = "URL/codex/v1"
    env_key = "FIRM_KEY"
    http_headers = { "X-Cost-Centre" = "evaluations" }
    query_params = { region = "north" }
    """
    lab.write("../home/.codex/config.toml", codex)
    answering(
        lab, {"dev": SEATS["codex"], "peer": SEATS["claude"]}, before="echo evaluations >centre\n"
    )
    fill_in = 'sed -i "s|\\"URL/|\\"http://127.0.0.1:$PORT/|" ~/.claude/* ~/.codex/*; exec "$@"'
    argv = ["bash", "-c", fill_in, "-", *CELLRUN, "eval", "c", "--json"]
    done = with_provider(lab, argv, KEYS | {"FIRM_KEY": "for-the-gateway-alone"}, "PORT=$port")
    assert done.json["verdict"] == "PASS", done.out
    assert "Codex is paid for by your gateway (model_provider firm in " in done.err
    assert "(ANTHROPIC_AUTH_TOKEN, through 127.0.0.1:" in done.err
    for route in ("/v1/messages", "/v1/responses?region=north"):
        sent = {
            (it["headers"]["authorization"], it["headers"]["x-cost-centre"])
            for it in requests(lab, route)
        }
        assert sent == {("Bearer for-the-gateway-alone", "evaluations")}
    assert not any(key in (lab.base / "requests.jsonl").read_text() for key in KEYS.values())
    assert (lab.run_folder(done.json) / "world/work/centre").read_text() == "evaluations\n"


@pytest.mark.sweep
def test_the_organization_and_the_project_reach_openai(lab):
    answering(lab, {"dev": CODEX})
    named = {"OPENAI_ORGANIZATION": "org-north", "OPENAI_PROJECT": "proj-evals"}
    assert run_live(lab, KEYS | named).json["verdict"] == "PASS"
    for row in requests(lab, "/responses"):
        assert [row["headers"][f"openai-{it}"] for it in ("organization", "project")] == [
            *named.values()
        ]


@pytest.mark.sweep
def test_the_native_installs_boot_in_the_sandbox(lab):
    def linked_copy(source, target):
        try:
            os.link(source, target)
        except OSError:
            shutil.copy2(source, target)

    versions, packages = lab.home / ".local/share/claude/versions", lab.home / ".codex/packages"
    versions.mkdir(parents=True)
    linked_copy((CLIS / "claude").resolve(), versions / "2.1.358")
    [vendored] = CLIS.parent.glob("@openai/codex-*/vendor/*")
    shutil.copytree(vendored, packages / "standalone/releases/1", copy_function=linked_copy)
    (packages / "standalone/current").symlink_to("releases/1")
    (folder := lab.home / ".local/bin").mkdir()
    (folder / "claude").symlink_to(versions / "2.1.358")
    (folder / "codex").symlink_to(packages / "standalone/current/bin/codex")
    lab.write("../home/.codex/history.jsonl", "the operator's own")
    peek = f"cat {lab.home}/.codex/history.jsonl >>peeked\n"
    answering(lab, {"dev": SEATS["codex"], "peer": SEATS["claude"]}, before=peek)
    receipt = run_live(lab, KEYS | {"PATH": f"{folder}:{lab.env['PATH']}"}).json
    assert receipt["verdict"] == "PASS", receipt["detail"]
    assert not (lab.run_folder(receipt) / "world/work/peeked").read_text()


@pytest.mark.sweep
def test_doctor_live_tells_the_price_first_and_tries_each_login(lab):
    answer = "st2 message ls --count | grep -qx 1 && st2 message send requester -m here"
    script_provider(lab, "claude", script=str(lab.write("../tools/turn.sh", answer).resolve()))
    script_provider(lab, "gemini", script=str(lab.base / "tools/turn.sh"))
    script_provider(lab, "codex", failure=vars(Failure("billing")))  # OpenCode's server too.
    env = KEYS | {"PATH": f"{CLIS}:{lab.base / 'tools'}:{lab.env['PATH']}"}
    done = with_provider(lab, [*CELLRUN, "doctor", "--live", "--json"], env)
    assert "claude live, api-key: one turn of claude-haiku-4-5 costs about $0.01" in done.err
    found = {each["check"]: each for each in done.json["checks"]}
    assert found["claude live, api-key"]["health"] == "ok", done.out
    assert found["gemini live, api-key"]["health"] == "ok", done.out
    for name in ("codex", "opencode"):
        assert found[f"{name} live, api-key"]["detail"].startswith("billing: ")
    assert done.code == 1


def test_doctor_spends_nothing_unasked_or_on_a_model_without_a_price(lab):
    done = with_provider(lab, [*CELLRUN, "doctor", "--live", "--model", "codex=mystery"], KEYS)
    assert (done.code, "`mystery` is unpriced" in done.err) == (2, True)
    assert not (lab.base / "requests.jsonl").exists()
