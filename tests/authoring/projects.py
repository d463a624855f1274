"""Small projects with a real history, a fix, and a future."""

import textwrap
import zipfile

BUGGY = "def mean(values):\n    return sum(values) // len(values)\n"
FIXED = BUGGY.replace("//", "/")
MESSAGE = (
    "Stop rounding the mean\n\nThe mean of 1 and 2 is 1.5.\n\nSigned-off-by: T <t@lab.invalid>\n"
)


class Project:
    def __init__(self, lab, branch="trunk"):
        self.lab, self.root = lab, lab.home / "my prøject"
        self.root.mkdir()
        self.git(f"init -q -b {branch}")

    def git(self, words):
        done = self.lab.sh(f"git {words}", cwd=self.root)
        assert done.code == 0, done.err
        return done.out.strip()

    def commit(self, files, message="Work"):
        for name, text in files.items():
            (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_bytes(textwrap.dedent(text).encode())
        self.git("add -A -f")
        assert self.lab.sh("git commit -qF -", cwd=self.root, input=message).code == 0
        return self.git("rev-parse HEAD")

    def fix(self, files):
        """Commit it, and leave the traces that a later clone has."""
        commit = self.commit(files, MESSAGE)
        self.git("tag -a v2 -m 'No more rounding' && git tag last-with-rounding HEAD~")
        self.git("branch stop-rounding && git update-ref refs/remotes/origin/later HEAD")
        self.commit({"later.txt": "later"})
        return commit


def case(*tests):
    methods = "".join(f"    def test_{name}(self):\n        {body}\n" for name, body in tests)
    return f"import unittest\nfrom stats import mean\n\nclass Mean(unittest.TestCase):\n{methods}"


WHOLE = ("whole", "self.assertEqual(mean([2, 4]), 3)")
HALF = ("half", "self.assertEqual(mean([1, 2]), 1.5)")


def with_unittest(lab):
    project = Project(lab)
    notes = {"CLAUDE.md": "Use four spaces.\r\n", ".gitignore": "*.log\n", "tests/__init__.py": ""}
    project.commit({"stats.py": BUGGY, "tests/test_stats.py": case(WHOLE), **notes})
    fix = project.fix({"stats.py": FIXED, "tests/test_stats.py": case(WHOLE, HALF)})
    return project, ["--fix", fix, "--test", "python3 -m unittest"]


def with_pytest(lab):
    """Its code is in src/, and needs a package that only its setup installs."""
    project = Project(lab)
    (wheels := lab.base / "wheels").mkdir()
    with zipfile.ZipFile(wheels / "adder-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("adder.py", "total = sum\n")
        about = "Metadata-Version: 2.1\nName: adder\nVersion: 1.0\n"
        wheel.writestr("adder-1.0.dist-info/METADATA", about)
        wheel.writestr("adder-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("adder-1.0.dist-info/RECORD", "")
    lab.env |= {"PIP_FIND_LINKS": str(wheels), "PIP_NO_INDEX": "1"}
    # With no registry to ask, it borrows pytest, and records itself as `pip install -e` does.
    install = """
        python3 -m venv --without-pip .venv
        python3 -m pip --python .venv/bin/python install -q adder
        site=$(echo .venv/lib/*/site-packages)
        python3 -c 'import site; print(site.getsitepackages()[0])' >"$site/pytest.pth"
        echo "$PWD/src" >"$site/stats.pth"
        """
    code = "from adder import total\n" + BUGGY.replace("sum", "total")
    tests = "from stats import mean\n\ndef test_whole():\n    assert mean([2, 4]) == 3\n"
    project.commit({"src/stats.py": code, "tests/test_stats.py": tests, "install.sh": install})
    more = {
        "tests/conftest.py": "import pytest\n\n@pytest.fixture\ndef pair():\n    return [1, 2]\n",
        "tests/test_stats.py": tests + "\ndef test_half(pair):\n    assert mean(pair) == 1.5\n",
    }
    fix = project.fix({"src/stats.py": code.replace("//", "/"), **more})
    return project, ["--fix", fix, "--test", "python -m pytest -x", "--setup", "sh -e install.sh"]


def with_node(lab):
    project = Project(lab, "master")
    code = (
        'const total = require("adder");\nexports.mean = (v) => Math.floor(total(v) / v.length);\n'
    )
    tests = """
        const { test } = require("node:test"), assert = require("assert"), { mean } = require("..");
        test("whole", () => assert.equal(mean([2, 4]), 3));
        """
    package = '{"scripts": {"test": "node --test"}, "dependencies": {"adder": "file:vendor/adder"}}'
    project.commit(
        {
            "package.json": package,
            "vendor/adder/package.json": '{"name": "adder", "version": "1.0.0"}',
            "vendor/adder/index.js": "module.exports = (v) => v.reduce((a, b) => a + b);\n",
            "index.js": code,
            "test/mean.test.js": tests,
            ".gitignore": "node_modules/\n",
        }
    )
    tests += 'test("half", () => assert.equal(mean([1, 2]), 1.5));\n'
    fix = project.fix({"index.js": code.replace("Math.floor", ""), "test/mean.test.js": tests})
    return project, ["--fix", fix, "--test", "npm test", "--setup", "npm install --offline"]
