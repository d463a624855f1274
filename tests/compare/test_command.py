import shlex

import pytest

from tests.compare.runs import receipts, write_ledger
from tests.support import CELLRUN


def test_compare_prints_each_form_and_fails_on_a_regression_only_when_asked(lab):
    write_ledger(
        lab,
        receipts("PPPPP"),
        receipts("FFFFF", variant="model=m,effort=low"),
        receipts("P", "elsewhere", variant="solo"),
    )
    document = lab.cellrun("compare", "base", "effort=low,model=m", "--json").json
    assert {"schema", "winner", "difference", "arms", "cells", "warnings"} <= document.keys()
    assert (document["winner"], round(document["difference"]["p_value"], 4)) == ("base", 0.0079)
    worse = lab.cellrun("compare", "base", "model=m,effort=low", "--fail-on-regression")
    assert worse.code == 1
    assert worse.out.startswith("base is better than model=m,effort=low by 100 points")
    better = lab.cellrun(
        "compare", "model=m,effort=low", "base", "--fail-on-regression", "--markdown"
    )
    assert better.code == 0
    assert "\n| c | 0/5 | 5/5 | +100 |\n" in better.out
    apart = lab.cellrun("compare", "base", "solo", "--fail-on-regression")
    assert apart.code == 2
    assert "a regression cannot be ruled out: they share no cell" in apart.err
    rehearsed = lab.cellrun("compare", "base", "solo", "--rehearse")
    assert rehearsed.code == 2
    assert "there is no rehearsal of the variant `base`" in rehearsed.err


@pytest.mark.sweep
def test_a_dash_prints_the_page_and_is_never_taken_for_a_file_name(lab):
    write_ledger(lab, receipts("PP"), receipts("FF", variant="solo"))
    arms, dash = ("compare", "base", "solo"), lab.root / "-"
    printed = lab.cellrun(*arms, "--html", "-")
    assert (printed.code, dash.exists()) == (0, False)
    for args, complaint in [
        ((*arms, "--html", "-", "--json"), "would both print"),
        (("eval", "c", "--junit", "-"), "write ./-"),
        (("overnight", "--all", "--markdown", "-"), "write ./-"),
    ]:
        refused = lab.cellrun(*args)
        assert (refused.code, refused.out, dash.exists()) == (2, "", False)
        assert complaint in refused.err
    assert "base" in lab.cellrun(*arms, "--html", "./-").out.splitlines()[0]
    assert printed.out.lower().startswith("<!doctype html>")
    assert printed.out.rstrip().endswith("</html>")
    assert dash.read_text().startswith(printed.out[:200])


@pytest.mark.sweep
def test_tab_completes_arms_and_variants(lab):
    write_ledger(lab, receipts("P"), receipts("F", variant="model=m,effort=low"))
    lab.write("cellrun.kdl", 'variant "mini" { model "claude-haiku-4-5"; }')
    lab.write("bin/cellrun", f'#!/bin/sh\nexec {shlex.join(CELLRUN)} "$@"\n')
    # Each line is as bash splits it, at `:` and `=` too.
    offers = {
        "compare ''": "base mini model=m,effort=low night:last night:previous",
        "compare base night :": "last previous n1",
        "compare cell : c": "c",
        "compare model = m,effort = l": "low",
        "compare base --variant m": "mini model=m,effort=low",
        "compare --rehearse m": "mini",
        "probe c --variant m": "mini",
    }
    script = """
        PATH=$PWD/bin:$PATH; eval "$(cellrun completion bash)"
        tab() {
          COMP_WORDS=(cellrun "$@") COMP_CWORD=$# COMPREPLY=()
          _cellrun_completion cellrun; echo "${COMPREPLY[@]}"
        }
    """
    done = lab.sh(script + "".join(f"tab {line}\n" for line in offers))
    assert dict(zip(offers, done.out.splitlines(), strict=True)) == offers
