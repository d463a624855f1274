import shutil

import pytest
from hypothesis import HealthCheck, settings

from runner.sandbox.confine import loopback_only
from runner.world.toolbox import install_tools
from tests.support import CLIS, Lab, link_programs, require

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a test marked `rest_in_sweep`, only the first case runs outside the sweep."""
    seen = set()
    for item in items:
        if item.get_closest_marker("rest_in_sweep") and not item.get_closest_marker("sweep"):
            if item.function in seen:
                item.add_marker("sweep")
            seen.add(item.function)


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    return link_programs(tmp_path_factory.mktemp("programs"))


@pytest.fixture
def lab(tmp_path, programs):
    lab = Lab(tmp_path, programs)
    yield lab
    lab.close()


@pytest.fixture
def bus(lab):
    """A lab with `st2` and `pty` on PATH, and an empty catalog at `catalog` selected."""
    install_tools(lab.base / "tools")
    lab.catalog = lab.base / "catalog"
    lab.catalog.mkdir()
    lab.env |= {
        "PATH": f"{lab.base / 'tools'}:{lab.env['PATH']}",
        "CATALOG": str(lab.catalog),
        "PTY_ROOT": str(lab.catalog / "pty"),
    }
    return lab


@pytest.fixture
def real_clis():
    """The pinned `claude` and `codex`, for `--rehearse --real-cli`."""
    installed = (CLIS / "claude").exists() and (CLIS / "codex").exists() and shutil.which("node")
    require(installed, "the tested CLIs, which bin/test installs with npm")
    require(loopback_only(), "bubblewrap, for a loopback-only network")
