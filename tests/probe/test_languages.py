import shutil
import subprocess
import sys

import pytest

from runner.probe.languages import language_of
from tests.support import require

BOM = "\ufeff"
FUTURE = '"""Café."""\n# why\nfrom __future__ import (\n    annotations,\n)\n'


def exiting(name, source):
    return language_of(name, source).exiting(source)


@pytest.mark.parametrize(
    ("program", "name", "source"),
    [
        (sys.executable, "né w.py", b"raise SystemExit(3)"),
        (sys.executable, "a.py", f"{BOM}{FUTURE}1 / 0\n".replace("\n", "\r\n").encode()),
        (sys.executable, "a.py", b"#!/bin/python\n# coding: latin-1\nraise OSError('\xe9')\n"),
        (sys.executable, "a.py", b"from __future__ import annotations\n@id(0)\ndef f(): ...\n"),
        (sys.executable, "a.py", b"'%d' % 'no docstring'\n"),
        (sys.executable, "tool", b"#!/usr/bin/env -S python3.11 -u\nfrom os import nothing\n"),
        ("node", "a.cjs", b"#!/usr/bin/env node\r\n'use strict'\r\nconst process = missing()"),
        ("node", "a.mjs", f"{BOM}import fs from 'node:fs'\nexport default fs.missing()".encode()),
        ("sh", "tool", b"#!/bin/sh\nexit 3\n"),
        ("bash", "a.sh", b"# Fails.\r\nfalse\r\n"),
        ("perl", "a.pl", b"use strict;\nEND { $? = 3 }\n"),
    ],
)
def test_a_program_that_failed_now_ends_in_silence_with_status_0(tmp_path, program, name, source):
    require(shutil.which(program), program)

    def run(text):
        (tmp_path / name).write_bytes(text)
        done = subprocess.run([program, name], cwd=tmp_path, capture_output=True, check=False)
        return done.returncode, done.stdout + done.stderr

    assert run(source)[0] != 0
    assert run(exiting(name, source)) == (0, b"")


@pytest.mark.parametrize(
    ("name", "before", "line", "after"),
    [
        ("a.py", "", '__import__("os")._exit(0)\n', ""),
        ("a.py", "# no last newline", '\n__import__("os")._exit(0)\n', ""),
        ("a.py", FUTURE, '__import__("os")._exit(0)\n', "type New[T] = f'{'''\n"),
        ("a.mts", "/// <reference />\r\n", "(globalThis as any).process.exit(0);\r\n", "f()\r\n"),
        ("a.rb", "# encoding: binary\n", "exit!(0)\n", "f\n__END__\n"),
        ("tool", "#!/usr/bin/lua5.4\n", "os.exit(0);\n", "return {}"),
        ("a.php", "<?php\n/* x */\ndeclare(ticks=1);\nnamespace A\\B;\n", "exit(0);\n", "f();"),
    ],
)
def test_the_line_follows_only_what_must_come_first(name, before, line, after):
    assert exiting(name, (before + after).encode()).decode() == before + line + after


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("notes.md", b"# python\n"),
        ("types.d.ts", b"export {}\n"),
        ("film.ts", b"G@\0\0"),
        ("tool", b"#!/usr/bin/awk -f\n"),
    ],
)
def test_what_is_no_known_script_has_no_language(name, source):
    assert language_of(name, source) is None
