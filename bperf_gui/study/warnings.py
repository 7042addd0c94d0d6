"""What a user must know of a study's levels before trusting its verdicts."""

from bperf_gui.behaviour.requests.rules import SERVING_RULES
from bperf_gui.behaviour.requests.subject import Subject
from bperf_gui.inference.evidence import LARGER_BUFFERS, not_recorded
from bperf_gui.inference.levels.level import Level, Run, counter_warnings
from bperf_gui.inference.levels.tiers import disturbed_loads
from bperf_gui.support.thresholds.settable import Thresholds
from bperf_gui.support.units import milliseconds, plural


def warnings_of(
    runs: list[Run], levels: list[Level], subject: Subject, limits: Thresholds, has_no_loads: bool
) -> list[str]:
    warnings = [warning for run in runs for warning in run.warnings]
    for level in levels:
        if level.has_gaps:
            lost = f"{plural(level.lost_events, 'event')} lost" if level.lost_events else "events are missing"
            advice = f" {LARGER_BUFFERS}" if level.lost_events else ""
            warnings.append(f"Load {level.load}: {lost}; that time shows as unknown.{advice}")
    empty = [run.name for run in runs if not run.requests and not run.is_inseparable]
    if 0 < len(empty) < len(runs):
        process, rule = subject.process, subject.rule
        by_pid = process and process.isdigit()
        warnings.append(
            f"{', '.join(empty)}: no request of {process or 'any process'} by the rule '{rule}'"
            + ("; a restarted program has another pid, so give its name" if by_pid else "")
        )
    if has_no_loads and any(run.requests for run in runs):
        warnings.append("The load is the measured number of concurrent requests; give `--loads` to set it.")
    warnings += counter_warnings(runs)
    warnings += [
        f"Load {load}: a request takes {milliseconds(cost)} of CPU time, against at most "
        f"{milliseconds(usual)} at lighter loads. Unless the program does more work under load, "
        "the machine was disturbed; record that level again."
        for load, (cost, usual) in disturbed_loads(levels, limits).items()
    ]
    top = levels[-1].main
    if top.requests and subject.rule in SERVING_RULES and not ("tcp" in top.recorded or top.has_arrivals):
        warnings.append(
            f"The time that requests wait before they are read is left out. {not_recorded('tcp', top)}"
        )
    return warnings
