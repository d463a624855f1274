"""Storing a lab's files so that git can hold them, and putting them back in another lab.

A stored name has `dot-` for a leading dot, which hides `.git` and `.gitignore` from git. What
belongs to one machine is a placeholder such as `@LAB@`. `layout.json` has what git would lose.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import stat
import sys
import tempfile
import time
from pathlib import Path

from tests.support import ROOT

SEAL = "SHA256"
AGE = 30 * 86400
"""Restored files are this old, whatever today's date is."""
DEAD_PID = 4194305
"""Above Linux's highest, so a stored record never names a process of this machine."""

_HOOK = re.compile(r"home/\.local/state/st2/hooks/sets/[^/]+/([\w-]+)\.sh")
_PID_FILE = re.compile(r"\.pid$|\.st2\.\w+\.lock$|/lock$")
_PID_IN_TEXT = re.compile(rb'("pid": ?)\d+')
_BIRTH = re.compile(rb'("birth": ")[^"]+')
_PLACEHOLDER = re.compile(rb"@[A-Z][A-Z_-]+@")


def store(lab, folder):
    files, layout = {}, {"empty_folders": [], "links": {}, "modes": {}, "times": {}, "zeros": {}}
    for path in sorted(lab.base.rglob("*")):
        name, mode = str(path.relative_to(lab.base)), path.lstat().st_mode
        if stat.S_ISLNK(mode):
            layout["links"][name] = os.readlink(path)
        elif stat.S_ISDIR(mode):
            if not any(not each.is_socket() for each in path.iterdir()):
                layout["empty_folders"].append(name)
        elif stat.S_ISREG(mode):
            data = path.read_bytes()
            if data and not any(data):
                layout["zeros"][name] = len(data)
            else:
                files[name] = data
            # A rehearsal is drafted from the times of the files in a team's repository.
            if "/world/work/" in name and "-duo-" in name:
                layout["times"][name] = path.stat().st_mtime
            if stat.S_IMODE(mode) != 0o644:
                layout["modes"][name] = f"{stat.S_IMODE(mode):o}"
    words = _paths(lab) | _digests_of_paths(lab, files)
    unused = set(words)

    def portable(data):
        for word, value in sorted(words.items(), key=lambda each: -len(each[1])):
            if value.encode() in data:
                unused.discard(word)
                data = data.replace(value.encode(), word.encode())
        data = data.replace(f'"{tempfile.gettempdir()}/'.encode(), b'"@TEMP@/')
        return _BIRTH.sub(rb"\1@BIRTH@", _PID_IN_TEXT.sub(rb"\1@PID@", data))

    for name, data in files.items():
        assert not re.search(r"(^|/)dot-", name), name
        target = folder / "disk" / re.sub(r"(^|/)\.", r"\1dot-", portable(name.encode()).decode())
        target.parent.mkdir(parents=True, exist_ok=True)
        is_pid = _PID_FILE.search(name)
        target.write_bytes(re.sub(rb"\d+", b"@PID@", data) if is_pid else portable(data))
    (folder / "layout.json").write_bytes(portable(json.dumps(layout, indent=1).encode()) + b"\n")
    assert not unused, f"the release wrote nothing that matches {unused}"


def restore(folder, lab):
    words = _paths(lab) | {"@TEMP@": tempfile.gettempdir()}
    words |= {"@PID@": str(DEAD_PID), "@BIRTH@": "before-a-reboot 1"}
    files = {name: fill(data, words) for name, data in stored_files(folder).items()}
    words |= _digests_of_paths(lab, files)
    layout = json.loads(fill((folder / "layout.json").read_bytes(), words))
    files |= {name: bytes(size) for name, size in layout["zeros"].items()}

    def filled(name):
        return fill(name.encode(), words).decode()

    def place(name):
        os.makedirs(os.path.dirname(path := f"{lab.base}/{filled(name)}"), exist_ok=True)
        return path

    then = time.time() - AGE
    for name, data in files.items():
        with open(path := place(name), "wb") as file:
            file.write(fill(data, words))
        os.chmod(path, int(layout["modes"].get(filled(name), "644"), 8))
        os.utime(path, (layout["times"].get(name, then),) * 2)
    for name in layout["empty_folders"]:
        os.makedirs(place(name), exist_ok=True)
    for name, target in layout["links"].items():
        os.symlink(target, place(name))


@functools.cache
def stored_files(folder):
    """Each file's content by its path in the lab, both with their placeholders."""
    return {
        re.sub(r"(^|/)dot-", r"\1.", str(path.relative_to(folder / "disk"))): path.read_bytes()
        for path in (folder / "disk").rglob("*")
        if path.is_file()
    }


def fill(data, words):
    def filled(text):
        return _PLACEHOLDER.sub(lambda at: words.get(at[0].decode(), at[0].decode()).encode(), text)

    def quoted(word):
        return shlex.quote(filled(word[0]).decode()).encode()

    if data.startswith(b"#!"):
        data = re.sub(rb"(?<= )@(?:PYTHON|CHECKOUT)@\S*", quoted, data)
    return filled(data)


def digest_of(folder):
    """Of every name and byte in a release's folder, but for the seal that holds it."""
    entries = sorted(
        (str(path.relative_to(folder)), _sha256(path.read_bytes()))
        for path in folder.rglob("*")
        if path.is_file() and path != folder / SEAL
    )
    return _sha256(json.dumps(entries).encode())


def _paths(lab):
    return {
        "@LAB@": str(lab.base),
        "@ABOVE_LAB@": str(lab.base.parent),
        "@CHECKOUT@": str(ROOT),
        "@PYTHON@": os.path.abspath(sys.executable),
        "@VENV@": sys.prefix,
        "@PROGRAMS@": lab.env["PATH"].split(os.pathsep)[-1],
    }


def _digests_of_paths(lab, files):
    """The digests that the release took of absolute paths, as it would take them in this lab.

    `store` fails unless each one is found in what the release wrote.
    """
    hooks = {at[1]: _sha256(data) for name, data in files.items() if (at := _HOOK.fullmatch(name))}
    listing = {f"{name}.sh": f"sha256:{digest}" for name, digest in hooks.items()}
    checked = f"Target(root={lab.root!r}, parts=({lab.root!r},), records=True)"
    return {f"@{name.upper()}@": digest for name, digest in hooks.items()} | {
        "@HOOK_SET@": _sha256(json.dumps(listing, sort_keys=True).encode()),
        "@TEAM@": _sha256(bytes(lab.root / "cells/crew/crew.kdl"))[:8],
        "@CHECKED@": _sha256(checked.encode("ascii", "backslashreplace"))[:32],
    }


def _sha256(data):
    return hashlib.sha256(data).hexdigest()


def releases():
    found = sorted(path.parent for path in Path(__file__).parent.glob("*/layout.json"))
    assert found, "with no frozen release, pytest would skip every test here"
    return found
