"""cellrun as a user installs it: outside the checkout, with nothing but what the package holds."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.support import ROOT

PACKAGED = ("pyproject.toml", "README.md", "LICENSE", "runner")


@pytest.fixture
def source(lab):
    """A copy of the package's files, so that building leaves nothing in the checkout."""
    folder = lab.base / "source"
    folder.mkdir()
    for name in PACKAGED:
        if (ROOT / name).is_dir():
            shutil.copytree(
                ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            shutil.copy(ROOT / name, folder)
    return folder


def install(lab, target, *flags):
    """pip keeps this machine's environment, which says where its package index is."""
    venv = lab.base / "mon venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "-q"]
    subprocess.run([*pip, *flags, target], check=True)
    return venv


def assert_a_newcomer_gets_a_pass(lab, venv):
    folder = lab.base / "première évaluation"
    folder.mkdir()
    path = [str(venv / "bin"), *lab.env["PATH"].split(os.pathsep)[1:]]
    path.append(sysconfig.get_config_var("BINDIR"))
    script = (
        "cellrun new demo && cellrun eval cells/demo --rehearse --json > r && cellrun report last"
    )
    done = lab.sh(script, cwd=folder, env={"PATH": os.pathsep.join(path)})
    assert done.code == 0, done.out + done.err
    assert '"verdict": "PASS"' in (folder / "r").read_text()
    return (folder / "r").read_text()


def test_the_wheel_holds_everything_that_a_newcomer_needs(lab, source):
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    assert lab.run([sys.executable, "-c", build], cwd=source).code == 0
    (wheel,) = source.glob("dist/cellrun-*-py3-none-any.whl")
    venv = install(lab, wheel, "--no-deps", "--no-index")
    # The libraries are borrowed from the tests' own environment, so that no network is needed.
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    lab.env["PATH"] += f"{os.pathsep}{sys.prefix}"
    assert_a_newcomer_gets_a_pass(lab, venv)


@pytest.mark.sweep
def test_an_install_from_a_git_url_brings_its_libraries_and_knows_its_commit(lab, source):
    commit = "git init -q && git add . && git commit -qm source && git rev-parse HEAD"
    revision = lab.sh(commit, cwd=source).out.strip()
    receipt = assert_a_newcomer_gets_a_pass(lab, install(lab, f"git+file://{source}"))
    assert f'"runner_commit": "{revision}"' in receipt
