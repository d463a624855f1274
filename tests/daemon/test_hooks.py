import json
from pathlib import Path

import pytest

from runner.daemon import hooks


@pytest.fixture
def installed(net):
    assert net.here("hooks", "verify").code == 1
    done = net.here("hooks", "install")
    folder = Path(done.out.splitlines()[0].split(" in ")[1])
    assert done.out.endswith(f"receipt {net.home}/.local/state/st2/hooks/current.json\n")
    assert net.here("hooks", "verify").out == f"verified hook set {folder.name} in {folder}\n"
    return folder


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "codex-stop.sh").unlink(),
        lambda folder: (folder / "codex-stop.sh").chmod(0o644),
        lambda folder: (folder / "codex-stop.sh").write_text("exit 0"),
        lambda folder: (folder / "manifest.json").write_text("[]"),
    ],
)
def test_damage_fails_verification_until_the_set_is_installed_again(net, installed, damage):
    damage(installed)
    assert [net.here("hooks", verb).code for verb in ("verify", "verify-own")] == [1, 1]
    assert [net.here("hooks", verb).code for verb in ("install", "verify")] == [0, 0]


def test_only_verify_own_passes_without_the_receipt(net, installed):
    (installed.parents[1] / "current.json").write_text("{")
    assert [net.here("hooks", verb).code for verb in ("verify", "verify-own")] == [1, 0]
    net.env["ST_HOOKS"] = str(installed)
    assert net.here("hooks", "verify").code == 0


def test_a_different_set_is_replaced_only_if_older_or_on_request(net, installed):
    receipt = installed.parents[1] / "current.json"
    other = json.loads(receipt.read_text()) | {"hookset": f"sha256-{'0' * 64}"}
    assert other["schema"] == hooks.SCHEMA
    receipt.write_text(json.dumps(other))
    assert "--replace" in net.here("hooks", "install").err
    assert net.here("hooks", "install", "--replace").code == 0
    receipt.write_text(json.dumps(other | {"version": "0.0.1"}))
    assert net.here("hooks", "install").code == 0
