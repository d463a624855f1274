import pytest

from runner.authoring.attributes import protect

FILES = {"dos.txt": b"a\r\nb\r\n", "unix.txt": b"a\nb\n", "id.c": b"$Id$\n", "loud.up": b"quiet\n"}
CLONE = "git -c core.autocrlf=true clone -q . ../{}"


def cloned(lab, name):
    lab.commit()
    assert lab.sh(CLONE.format(name)).code == 0
    return {file: (lab.base / name / "cells/c" / file).read_bytes() for file in FILES}


def test_a_clone_has_the_same_bytes(lab):
    lab.sh("git config --global filter.up.clean 'tr a-z A-Z'")
    lab.write(".gitattributes", "* text=auto\n*.c ident\n*.up filter=up\n")
    (lab.root / "cells/c").mkdir()
    for name, data in FILES.items():
        (lab.root / "cells/c" / name).write_bytes(data)
    spoilt = cloned(lab, "before")
    assert [name for name in FILES if spoilt[name] == FILES[name]] == ["dos.txt"]
    lab.sh("rm -rf .git")

    assert protect(lab.root) == lab.root / "cells/.gitattributes"
    assert cloned(lab, "after") == FILES
    assert protect(lab.root) is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_users_lines_stay_and_the_narrower_ones_still_hold(lab, encoding):
    theirs = ["# café", "* text=auto -ident", "", "*.bat text eol=crlf"]
    file = lab.root / "cells/.gitattributes"
    file.write_bytes("\r\n".join(theirs).encode(encoding))
    lab.sh("git init -q")

    assert protect(lab.root) == file
    lines = file.read_bytes().decode().split("\r\n")
    assert [line for line in lines if line in theirs] == theirs
    assert "* -text -filter -working-tree-encoding" in lines
    said = lab.sh("git check-attr text cells/a.txt cells/a.bat").out.splitlines()
    assert said == ["cells/a.txt: text: unset", "cells/a.bat: text: set"]
    assert protect(lab.root) is None


def test_a_filter_that_committed_files_need_is_left_on(lab):
    lab.write(".gitattributes", "cells/c/*.bin filter=store\n")
    lab.write("cells/c/big.bin", "a pointer")
    lab.commit()
    assert protect(lab.root)
    said = lab.sh("git check-attr filter text -- cells/c/big.bin").out.splitlines()
    assert said == ["cells/c/big.bin: filter: store", "cells/c/big.bin: text: unset"]
    assert protect(lab.root) is None


def test_a_corpus_with_plain_commits_gets_every_rule(lab):
    lab.write("cells/c/plain.txt", "text")
    lab.commit()
    assert protect(lab.root).read_text().endswith("* -text -filter -ident -working-tree-encoding\n")
