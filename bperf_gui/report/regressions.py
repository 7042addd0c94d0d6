"""What a comparison holds against the later study, and what it cannot judge, as clauses."""

from collections.abc import Iterator

from bperf_gui.inference.comparison.outcome_changes import SizeShift, VanishedKind
from bperf_gui.inference.comparison.studies import Comparison, LevelChange
from bperf_gui.report.findings.topics import headline_of
from bperf_gui.report.flaws import flaw_words
from bperf_gui.support.units import number, percent, size


def regressions_of(comparison: Comparison) -> list[str]:
    """Empty if there is none."""
    new = [f"{headline_of(comparison.after, finding)} (new)" for finding in comparison.new]
    return [*failure_words(comparison), *new, *slowdown_words(comparison)]


def failure_words(comparison: Comparison) -> Iterator[str]:
    if comparison.more_failures:
        load, old, new = comparison.more_failures
        yield (
            f"{new.failed:,} of {new.requests:,} requests fail at load {load}, against {old.failed:,} of "
            f"{old.requests:,} before"
        )


def slowdown_words(comparison: Comparison) -> Iterator[str]:
    yield from (f"no request ends at load {load} any more" for load in comparison.stalled_loads)
    for level in comparison.levels:
        if level.may_seem_slower:
            continue
        if change := comparison.slowdown(level):
            what = "mean latency" if change is level.mean else "95th percentile"
            yield f"the {what} at load {level.load} is {number(change.ratio)} times as long"
        if comparison.falls_behind(level):
            yield throughput_words(level)


def throughput_words(level: LevelChange) -> str:
    before, after = number(level.before.throughput), number(level.after.throughput)
    return f"throughput at load {level.load} went from {before} to {after} requests a second"


def blind_spots_of(comparison: Comparison) -> list[str]:
    """Why there may be a regression though none is listed. A gate passes only if there is neither."""
    if not comparison.levels:
        return [why_no_levels(comparison)]
    before, after, heaviest = comparison.before, comparison.after, comparison.levels[-1]
    reasons = list(comparison.unread)
    for finding, was_untold, flaw in comparison.appeared:
        if was_untold:
            reasons.append(f"{before.name} cannot tell whether it had {finding.id} too")
        elif flaw:
            reasons.append(f"{finding.id} is detected, but {flaw_words(flaw)}")
    if sign := comparison.sign_of_failures:
        reasons.append(
            f"{_sign_words(sign)}, so requests may now fail. Put what the load tester wrote into `results/`, "
            "or record with `--names`"
        )
    reasons += map(flaw_words, comparison.hiding_flaws)
    if before.levels[-1].load > heaviest.load and not comparison.stalled_loads:
        reasons.append(f"load {before.levels[-1].load}, the heaviest of {before.name}, is not compared")
    have_arrivals = heaviest.before.has_arrivals and heaviest.after.has_arrivals
    if before.request_rule != after.request_rule and not have_arrivals:
        reasons.append("the two go by different request rules, and lack the arrivals")
    return reasons


def _sign_words(sign: SizeShift | VanishedKind) -> str:
    if isinstance(sign, VanishedKind):
        return f'the kind of request that "{sign.name}" is gone'
    verb = "rise" if sign.share_after > sign.share_before else "fall"
    before, after = percent(sign.share_before), percent(sign.share_after)
    return f"answers of about {size(sign.size)} {verb} from {before} of the requests to {after}"


def why_no_levels(comparison: Comparison) -> str:
    before, after = comparison.before, comparison.after
    if before.kind == after.kind:
        return "the two have no load with requests in common"
    old, new = (f"only {side.kind}" if side.kind else "all requests" for side in (before, after))
    return f"{before.name} has {old}, and {after.name} {new}"


def level_label(level: LevelChange) -> str:
    """For a table."""
    if level.flaw:
        return f"{level.load} ({level.flaw.cause.value})"
    return f"{level.load} (events lost)" if level.before.has_gaps or level.after.has_gaps else str(level.load)


def comparison_warnings(comparison: Comparison) -> list[str]:
    before, after = comparison.before, comparison.after
    if before.kind != after.kind:
        return []
    warnings = [f"{side.name}: {warning}" for side in (before, after) for warning in side.warnings]
    if (before.process, before.request_rule) != (after.process, after.request_rule):
        warnings.append(
            f"The two are measured differently: {before.process} by {before.request_rule}, and "
            f"{after.process} by {after.request_rule}. `--process` and `--requests` set both."
        )
    if before.levels[-1].has_arrivals != after.levels[-1].has_arrivals and comparison.levels:
        warnings.append("Only one of the two has the requests' arrivals, so both are compared without them.")
    if before.queues_in_front or after.queues_in_front:
        warnings.append(
            "Requests queue before they are taken in, so compare the throughput, not the latency."
        )
    return warnings
