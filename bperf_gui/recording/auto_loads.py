"""`--loads auto`: doubles the load until throughput stops following, and adds a level near the knee."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bperf_gui.recording.plan import RecordingPlan, Run
from bperf_gui.study.naming import parse_loads
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from bperf_gui.support.units import number

# With less gain from twice the clients, latency has grown by half, which is enough for a verdict.
_LEAST_GAIN = 1.3
_FEWEST_LEVELS = 3
_DEFAULT_RANGE = 256
# A level this near to one that is recorded would show nothing new.
_SAME_LOAD = 0.15


def parse_ramp(text: str) -> tuple[tuple[int, ...], bool]:
    """The loads, and whether they are `auto`: then they are all that the doubling may reach."""
    text = text.strip()
    if not text.lower().startswith("auto"):
        return parse_loads(text), False
    parts = re.fullmatch(r"auto(?: *: *([0-9]{1,7})(?: *- *([0-9]{1,7}))?)?", text, re.IGNORECASE)
    if not parts or not (first := int(parts[1] or 1)):
        raise BperfError(
            f"--loads takes auto, auto:FIRST or auto:FIRST-LAST, such as auto:4-64, not {text!r}"
        )
    last = int(parts[2] or first * _DEFAULT_RANGE)
    loads = tuple(first << step for step in range((last // first).bit_length()))
    if len(loads) < _FEWEST_LEVELS:
        raise BperfError(f"--loads {text} leaves no room to double twice; let it go up to {4 * first}")
    return loads, True


def auto_runs(
    plan: RecordingPlan, throughput: Callable[[Run], float | None], warn: Callable[[str], None]
) -> Iterator[Run]:
    """The caller records each run before it asks for the next. Repeats follow once the loads are known."""
    measured: dict[int, float] = {}
    loads = []
    for load, run in zip(plan.loads, plan.runs(), strict=False):
        yield run
        loads.append(load)
        if (rate := throughput(run)) is not None:
            measured[load] = rate
        if len(loads) < _FEWEST_LEVELS:
            continue
        if not {load // 2, load} <= measured.keys():
            warn(
                f"the load was not raised past {load}, as neither the command's output nor the trace shows "
                "the throughput; give --loads as numbers"
            )
            break
        if measured[load] <= _LEAST_GAIN * measured[load // 2]:
            if extra := _near_knee(measured, loads):
                loads.append(extra)
                yield replace(plan, loads=(extra,)).runs()[0]
            break
    else:
        warn(f"throughput still follows the load at {loads[-1]}; go on with --loads auto:{loads[-1]}")
    yield from replace(plan, loads=tuple(sorted(loads))).runs()[len(loads) :]


def _near_knee(throughputs: Mapping[int, float], loads: Sequence[int]) -> int | None:
    """Where throughput would reach its peak if nothing queued; if that is recorded, halfway to the next."""
    if not (each := max(rate / load for load, rate in throughputs.items())):
        return None
    knee = max(throughputs.values()) / each
    halfway = [(low + high) // 2 for low, high in itertools.pairwise(loads) if high > knee * (1 + _SAME_LOAD)]
    for candidate in round(knee), *halfway:
        if all(abs(candidate - load) > _SAME_LOAD * load for load in loads):
            return candidate
    return None


def throughput_in(trace: Path, run: Run, plan: RecordingPlan, progress: Progress) -> float | None:
    """Of the requests that succeeded: as the load tester reports it, or else from the trace."""
    from bperf_gui.study.results import find_results

    results = find_results([(trace, run.load)], {}, None)[0][0].read(progress)[0]
    rate: float | None
    if results and results.seconds:
        rate = (results.requests - results.failed) / results.seconds
    else:
        rate = _throughput_of_trace(trace, run, plan, progress)
    if rate is not None:
        progress.report(f"Load {run.load} gave {number(rate)} requests a second", 1)
    return rate


def _throughput_of_trace(trace: Path, run: Run, plan: RecordingPlan, progress: Progress) -> float | None:
    from bperf_gui.study.study import Options, Study

    progress.report(f"Counting the requests of {run.name}", 1)
    quiet = progress.relayed(lambda *_: None)
    options = Options(plan.process, plan.requests, [run.load or 1], cache=False)
    try:
        with Study([trace], options, quiet) as study:
            level = study.analyse(quiet).levels[0]
    except BperfError:
        return None
    return level.succeeded.throughput if level.requests else None
