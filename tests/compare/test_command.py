from tests.compare.runs import receipts, write_ledger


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
