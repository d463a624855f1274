from runner.cell.corpus import Corpus
from runner.check.records import broken_claims
from tests.support import ROOT


def test_every_claim_of_the_agent_spec_has_its_cell():
    assert "| Proved by |" in (ROOT / "AGENT-SPEC.md").read_text()
    assert not list(broken_claims(Corpus(ROOT)))


def test_check_fails_on_a_claim_whose_cell_is_gone_or_unnamed(lab):
    lab.cell("here", 'eval { run "a" { command "true"; }; max-timeout "9s"; }')
    spec = """
        | Claim | Proved by |
        |---|---|
        | One. | [here](cells/here/) |
        | Two. | [gone](cells/gone/) |
        | Three. | trust me |

        | Node | Meaning |
        |---|---|
        | No claim. | No cell. |
        """
    lab.write("AGENT-SPEC.md", spec)
    done = lab.cellrun("check", "--json")
    found = [each for each in done.json["findings"] if each["path"].endswith("AGENT-SPEC.md")]
    assert done.code == 1
    assert [(each["line"], each["severity"]) for each in found] == [(4, "error"), (5, "error")]
    assert "`gone`" in found[0]["message"]
