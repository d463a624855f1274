import re
import shlex

from tests.support import CELLRUN, ROOT

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def test_every_command_and_diff_in_writing_cells_does_what_the_page_says(lab):
    folder = lab.base / "an empty földer"
    folder.mkdir()
    prelude = f'cellrun() {{ {shlex.join(CELLRUN)} "$@"; }}\n'
    blocks = BLOCK.findall((ROOT / "docs/tutorial/write-a-cell.md").read_text())
    assert {kind for kind, _ in blocks} == {"console", "diff"}
    for kind, text in blocks:
        if kind == "diff":
            applied = lab.run(["git", "apply"], input=text, cwd=folder)
            assert applied.code == 0, applied.err
            continue
        for entry in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
            command, *shown = entry.splitlines()
            done = lab.sh(prelude + command, cwd=folder)
            assert done.code == ("VERDICT: FAIL" in shown), f"{command}\n{done.out}{done.err}"
            for line in shown:
                pattern = ".*".join(map(re.escape, line.split("...")))
                assert re.search(rf"^ *{pattern}$", done.out, re.MULTILINE), done.out
