"""What a gate has found, as a report's answer."""

from bperf_gui.gates.ruling import Outcome, Ruling
from bperf_gui.report.document import Answer, Fact, Tone
from bperf_gui.support.units import plural

_LABELS = {Outcome.FAILED: "FAILED", Outcome.CANNOT_JUDGE: "CANNOT JUDGE", Outcome.PASSED: "passed"}
_TONES = {Outcome.FAILED: Tone.ALARM, Outcome.CANNOT_JUDGE: Tone.MUTED, Outcome.PASSED: Tone.GOOD}
_VERBS = {Outcome.FAILED: "failed", Outcome.CANNOT_JUDGE: "could not be judged", Outcome.PASSED: "passed"}


def gate_answer(ruling: Ruling) -> Answer:
    clean = [check for check in ruling.with_outcome(Outcome.PASSED) if check.group == "indicator"]
    facts = [
        Fact(label, f"{check.name}: {check.detail.removeprefix(check.name + ' is ')}")
        for outcome, label in _LABELS.items()
        for check in ruling.with_outcome(outcome)
        if check not in clean
    ]
    if clean:
        facts.append(Fact("passed", f"not detected: {', '.join(check.name for check in clean)}"))
    outcome = ruling.outcome
    title = f"{len(ruling.with_outcome(outcome))} of {plural(len(ruling.checks), 'check')} {_VERBS[outcome]}."
    notes = [Fact("note", note) for note in ruling.notes]
    return Answer(_TONES[outcome], f"Gate: {_LABELS[outcome]}", title, facts + notes)
