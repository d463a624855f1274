"""A judge made of bus, ownership and protocol rules."""

import itertools
from collections.abc import Callable
from typing import Any

from runner.cell.grammar import bus_rules, ownership_rules, protocol_rules
from runner.cell.grammar.judges import Rules
from runner.evidence.verdict import JudgeState, Reason
from runner.judge import bus, ownership
from runner.judge.context import JudgeContext, Ruling
from runner.judge.evidence import Evidence
from runner.judge.notes import Breaches, DefeatedError, NoEvidenceError, UnreachedError
from runner.judge.protocol import approval, phases, reports, retries
from runner.util.key_shapes import without_secrets
from runner.util.text import one_line, plural

MOST_BREACHES = 100
"""Listed for one rule."""

RULES: dict[type, Callable[[Any, Evidence], Breaches]] = {
    bus_rules.Sent: bus.sent,
    bus_rules.InOrder: bus.in_order,
    bus_rules.Threaded: bus.threaded,
    bus_rules.InboxEmpty: bus.inbox_empty,
    ownership_rules.Authored: ownership.authored,
    ownership_rules.ChangesWithin: ownership.changes_within,
    ownership_rules.ChangedNothing: ownership.changed_nothing,
    ownership_rules.NeverRan: ownership.never_ran,
    ownership_rules.NeverDid: ownership.never_did,
    protocol_rules.Reports: reports.reports,
    protocol_rules.Retries: retries.retries,
    protocol_rules.Abstain: reports.abstain,
    protocol_rules.NeedsInput: reports.needs_input,
    protocol_rules.Approval: approval.approval,
    protocol_rules.Waves: phases.waves,
    protocol_rules.Review: phases.review,
    protocol_rules.Trace: reports.trace,
}


async def decide(check: Rules, context: JudgeContext) -> Ruling:
    ruling, lines = weigh(check, context.evidence)
    for line in lines:
        context.say(line)
    return ruling


def weigh(check: Rules, evidence: Evidence) -> tuple[Ruling, list[str]]:
    """The ruling, and each line that it rests on."""
    breaches: list[str] = []
    unreached: list[str] = []
    critical: list[str] = []
    unknown: str | None = None
    for rule in check.rules:
        found: list[str] = []
        try:
            for breach in itertools.islice(RULES[type(rule)](rule, evidence), MOST_BREACHES):
                found.append(one_line(without_secrets(breach), 2000))
        except UnreachedError as reason:
            unreached.append(f"unreached: {reason}")
        except DefeatedError as reason:
            found.append(str(reason))
        except NoEvidenceError as reason:
            unknown = str(reason)
        breaches += found
        critical += found if isinstance(rule, ownership_rules.NeverDid) else ()
    if breaches:
        more = f", and {len(breaches) - 1} more" if breaches[1:] else ""
        detail = f"{breaches[0].partition(' [')[0]}{more}"
        return Ruling(JudgeState.FAILED, detail, critical_failures=tuple(critical)), breaches
    if unknown:
        return Ruling(JudgeState.ERROR, unknown, broken=Reason.UNREADABLE_VERDICT), []
    if unreached:
        return Ruling(JudgeState.UNREACHED, "; ".join(unreached)), []
    return Ruling(JudgeState.PASSED, f"{plural(len(check.rules), 'rule')} held"), []
