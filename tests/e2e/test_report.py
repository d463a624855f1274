"""The HTML report, read in a real browser."""

import contextlib
import re
import shutil
from pathlib import Path

import pytest

from tests.browser import Browser
from tests.compare.runs import judges, receipts, write_ledger
from tests.evidence.receipts import recorded
from tests.support import CLAUDE, Lab, team_kdl

MARKUP = """</script></pre><img src=x onerror="window.owned=1">'"><svg onload=window.owned=1>"""
ESCAPES = "\x1b]0;owned\x07\x1b[2J\u202e"
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")

LEAD = """
for name in $(st2 message ls --from requester | awk 'NR > 1 { print $1 }'); do
  st2 message archive "$name"
  cat "$REHEARSAL/nasty"; echo last-words
  st2 message send dev --subject "$(cat "$REHEARSAL/nasty")" < "$REHEARSAL/nasty"
done
for name in $(st2 message ls --from dev | awk 'NR > 1 { print $1 }'); do
  st2 message archive "$name"
  st2 message send requester --subject finished -m done
done
"""
DEV = """
for name in $(st2 message ls | awk 'NR > 1 { print $1 }'); do
  { echo "answer = 41"; cat "$REHEARSAL/nasty"; } > '<img src=x onerror=owned=1>.txt'
  git add -A
  git commit -qF "$REHEARSAL/nasty"
  st2 message reply "$name" -m committed
  st2 message archive "$name"
done
"""
JUDGES = """
judge "tidy" { exec "true"; }
judge "the answer is 42" { exec "cat rehearsal/nasty; echo expected 42, found 41; exit 1"; }
"""
STEP = 'run "repo" { workspace "work"; command "git init -q; git commit -qm seed --allow-empty"; }'
FREE = """
eval {
  run "work" { command "true"; }
  max-timeout "60s"
  judges { judge "fine" { exec "true"; }; }
}
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory, programs):
    """A rehearsed night in which one cell fails, and prints markup and escapes wherever it can."""
    with contextlib.closing(Lab(tmp_path_factory.mktemp("café au lait"), programs)) as lab:
        scripts = {"rehearsal/lead.sh": LEAD, "rehearsal/dev.sh": DEV}
        scripts["rehearsal/rehearsal.kdl"] = "tokens input=1000 output=100\n"
        kdl = team_kdl({"lead": CLAUDE, "dev": CLAUDE}, JUDGES, more=STEP)
        lab.cell("riddle", kdl, scripts | {"rehearsal/nasty": f"{ESCAPES}{MARKUP}\n"})
        lab.cell("free", FREE)
        lab.result = lab.cellrun("eval", "riddle", "--rehearse", "-v")
        assert lab.result.code == 1, lab.result
        lab.page = report(lab, "riddle")
        yield lab


@pytest.fixture(scope="module")
def browser(site):
    with contextlib.closing(Browser(site)) as browser:
        yield browser


def report(lab, *args):
    result = lab.cellrun("report", *args)
    assert result.code == 0, result.err
    return Path(result.out.removesuffix("\n"))


def assert_harmless(browser, page):
    """Without the content policy, so that escaping alone is what is tested."""
    text = page.read_text()
    bare, removed = re.subn('<meta http-equiv="Content-Security-Policy"[^>]*>', "", text)
    assert removed == 1
    (copy := page.with_name("bare.html")).write_text(bare)
    browser.open(copy)
    browser.value("document.querySelectorAll('details').forEach((each) => each.open = true)")
    browser.until("[...document.querySelectorAll('.replay')].every((each) => each.innerText)")
    assert MARKUP in browser.text("main")
    assert browser.value("window.owned ?? document.querySelector('img, [onload]')") is None
    assert not CONTROLS.search(browser.text("main"))


def test_the_page_of_a_failed_rehearsal_shows_which_judge_why_and_what_each_seat_did(site, browser):
    browser.open(site.page)
    assert re.match(r"FAIL\s+riddle\s+1 of 3 gating judges failed", browser.text("header"))
    assert re.match(r"FAIL\s+the answer is 42\s+exit 1", browser.text("#judges details"))
    assert "expected 42, found 41" in browser.text("#judges")
    assert "st2 message send dev" in browser.text("#seat-lead")
    assert "git commit -qF" in browser.text("#seat-dev")
    assert "+answer = 41" in browser.text("#changes")
    assert re.search(r"dev → lead.*\ncommitted", browser.text("#messages"), re.DOTALL)
    assert re.search(r"dev\s+\$\d.*claude-sonnet-5", browser.text("#cost"), re.DOTALL)
    assert browser.text(".lane-names").split() == ["steps", "requester", "lead", "dev", "judges"]
    assert browser.value("document.querySelectorAll('.arrow').length") == 4


def test_a_terminal_replays_from_the_file_alone_and_the_timeline_seeks_it(site, browser):
    browser.open(site.page)
    shown = "document.querySelector('#seat-lead .replay').innerText.includes('last-words')"
    for edge, expected in (("right", shown), ("left", f"!{shown}")):
        browser.value(f"""
            lanes.querySelector("[data-seat=lead] rect").dispatchEvent(new MouseEvent(
                "click", {{bubbles: true, clientX: lanes.getBoundingClientRect().{edge} + 1}}))
        """)
        browser.until(expected)
    asked = {each["request"]["url"] for each in browser.heard("Network.requestWillBeSent")}
    assert {url for url in asked if not url.startswith("data:")} == {site.page.as_uri()}
    assert browser.heard("Runtime.exceptionThrown") == browser.heard("Log.entryAdded") == []


def test_the_page_follows_the_colour_scheme_and_fits_a_phone(site, browser):
    def brightness():
        return int(
            re.search(r"\d+", browser.value("getComputedStyle(document.body).background"))[0]
        )

    browser.open(site.page, width=360, scheme="dark")
    browser.value("document.querySelectorAll('details').forEach((each) => each.open = true)")
    browser.until("document.querySelector('.replay').innerText")
    assert browser.value("document.documentElement.scrollWidth") == 360
    assert brightness() < 50
    browser.value("theme.click()")
    assert brightness() > 200


def test_markup_and_escapes_from_a_team_stay_text(site, browser):
    assert MARKUP in site.result.err
    assert MARKUP in site.result.out
    assert not CONTROLS.search(site.result.err + site.result.out)
    assert_harmless(browser, site.page)
    for place in (
        "#judges",
        "#messages",
        "#changes",
        "#seat-lead",
        "#seat-lead .replay",
        "#record",
    ):
        assert "<img src=x onerror" in browser.text(place), place


def test_the_policy_alone_would_stop_markup_that_got_through(site, browser):
    (page := site.page.with_name("holed.html")).write_text(
        site.page.read_text().replace("<main>", f"<main>{MARKUP}")
    )
    browser.open(page)
    browser.until("document.querySelector('img').complete")
    assert browser.value("window.owned") is None
    page.write_text(page.read_text().replace("Content-Security-Policy", "nothing"))
    browser.open(page)
    browser.until("window.owned")


def test_a_nights_page_says_what_went_wrong_and_links_to_each_run(lab, browser):
    lab.cell("free", FREE)
    said = {"said": f"{ESCAPES}{MARKUP}\nexpected 42, found 41\n"}
    lab.cell("riddle", FREE.replace('exec "true"', 'exec "cat said; false"'), said)
    assert "no night has run" in lab.cellrun("report", "--night").err
    night = lab.cellrun("overnight", "--run", "--all", "--rehearse")
    assert "NIGHT: 1 PASS / 1 FAIL" in night.out, night
    page = report(lab, "--night")
    assert_harmless(browser, page)
    browser.open(page, width=360)
    assert re.search(r"1 PASS\s+1 FAIL", browser.text("header"))
    assert "expected 42, found 41" in browser.text("#trouble")
    assert re.search(r"✗\s+0/1 0%–79%", browser.text("[data-cell=riddle]"))
    assert browser.value("document.documentElement.scrollWidth") == 360
    link = browser.value("document.querySelector('#trouble a').href")
    (own,) = page.parent.glob("rehearsal/runs/*riddle*/report.html")
    assert link == own.as_uri()


def test_the_corpus_page_has_live_runs_and_probe_grids_and_never_a_rehearsal(site, browser):
    site.write("cells/free/probes/blind/probe.kdl", 'class "defect"\ncaught-by "fine"\n')
    site.write("cells/free/probes/blind/after.sh", "touch harm\n")
    assert site.cellrun("probe", "free").code == 1
    assert site.eval("free")["verdict"] == "PASS"
    browser.open(report(site))
    assert re.search(r"✓\s+1/1 21%–100%", browser.text("#cells [data-cell=free]"))
    assert "not run" in browser.text("#cells [data-cell=riddle]")
    assert re.search(r"blind\s+defect\s+missed", browser.text("#probes"))


def test_the_corpus_page_compares_variants_and_tells_a_drop_from_flakiness(lab, browser):
    nights = [receipts("PPPPP"), receipts("FFFFF", night="n2")]
    recorded(lab.root, *nights[0], *nights[1], *receipts("PPPP", variant="opus", night="n2", usd=3))
    browser.open(page := report(lab))
    assert "opus leads base by 50 points" in browser.text("#answer")
    assert re.search(r"5/10\W+4/4\W+\+50\s+-6 to \+76", browser.text("#differences .row"))
    assert re.search(r"5/5\W+0/5\W+too large a drop", browser.text("#worse"))
    assert re.search(r"got worse: 5/5, then 0/5\W+0/5 0%", browser.text("#cells .row"))
    assert re.search(r"(?s)^c opus.*4/4 51%", browser.text("#cells .row:last-child"))
    assert browser.value("document.querySelectorAll('#nights circle').length") == 3
    cheap, dear = browser.value(
        "[...document.querySelectorAll('#price circle')].map((it) => it.getBBox())"
        ".map(({x, y}) => ({x, y}))"
    )
    assert (dear["x"] > cheap["x"], dear["y"] < cheap["y"]) == (True, True)
    for verdict, night in zip(("PASS", "FAIL"), nights, strict=True):
        link = browser.value(f"document.querySelector('#differences a.{verdict}').href")
        assert link == (lab.root / f"evidence/receipts/{night[-1].run_id}.json").as_uri()
    assert "flak" not in page.read_text()


def test_a_comparisons_own_page_keeps_names_as_text_and_fits_a_phone(lab, browser):
    names = [f"{MARKUP}{ESCAPES}", "harness=codex,model=gpt-5.6-sol,effort=high", "base", "solo"]
    write_ledger(
        lab,
        *(
            receipts(letter, "<img src=x>", name, night=night, judges=judges(**{MARKUP: state}))
            for name, letter, state in zip(names, "PFPF", ["passed", "failed"] * 2, strict=True)
            for night in ("n1", "n2")
        ),
    )
    assert lab.cellrun("compare", *names, "--html", "page.html").code == 0
    assert_harmless(browser, lab.root / "page.html")
    browser.open(lab.root / "page.html", width=360)
    assert browser.value("document.querySelectorAll('#differences circle').length") == 3
    assert browser.value("document.documentElement.scrollWidth") == 360


def test_a_killed_run_has_a_page_and_a_damaged_log_a_clear_error(site, tmp_path):
    run = shutil.copytree(site.page.parent, tmp_path / site.page.parent.name, symlinks=True)
    (run / "receipt.json").unlink()
    (tmp_path / "private").mkdir()
    (tmp_path / "private/lead.log").write_text("the operator's own")
    shutil.rmtree(run / "world/logs")
    (run / "world/logs").symlink_to(tmp_path / "private")
    lines = (run / "events.jsonl").read_text().split("\n")
    (run / "events.jsonl").write_text("\n".join(lines[:-2])[:-9])
    page = site.cellrun("report", run, "-o", "-").out
    assert "cellrun was killed" in page
    assert "git commit -qF" in page
    assert "the operator" not in page
    (run / "events.jsonl").write_text("\n".join([lines[0], "[]", *lines[1:]]))
    result = site.cellrun("report", run)
    assert result.code == 2
    assert result.err.startswith(f"error: {run}/events.jsonl:2: not an event\n")
