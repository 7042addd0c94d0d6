"""The requests of one trace by itself."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from bperf_gui.behaviour.program import Behaviour
from bperf_gui.behaviour.requests.choice import pick_subject
from bperf_gui.behaviour.requests.rules import EventRule, parse_rule
from bperf_gui.behaviour.requests.subject import Named
from bperf_gui.state.hosts.opening import open_run
from bperf_gui.study.layout import find_levels, locate_run
from bperf_gui.study.manifest import Manifest
from bperf_gui.study.results import ResultsFiles
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.errors import BadManifest, BperfError
from bperf_gui.support.progress import Progress


@contextlib.contextmanager
def opened_behaviour(
    path: Path,
    named: Named,
    rule: str | None,
    reader: str,
    cached: bool,
    progress: Progress,
    kind: str | None = None,
) -> Iterator[Behaviour]:
    """What is not given comes from its study's `study.toml`, so that request ids agree with the study's."""
    with Cache(cached) as cache:
        source = locate_run(path, cache, progress)
        stored, load, results = _place_in_study(path, cache, progress)
        rule = rule or stored.requests
        trace = open_run(source, cache, reader, isinstance(rule and parse_rule(rule), EventRule), progress)
        with contextlib.closing(trace):
            subject = pick_subject([trace], named_or_stored(named, stored), rule)
            whole = Behaviour(trace, subject, load, results.read(progress)[0])
            yield _of_kind(whole, kind) if kind else whole


def _of_kind(whole: Behaviour, text: str) -> Behaviour:
    from bperf_gui.behaviour.kinds.grouping import rows_of_kind
    from bperf_gui.inference.chosen_kind import choose_kind
    from bperf_gui.inference.levels.level import levels_of
    from bperf_gui.inference.summarise import summarise
    from bperf_gui.support.thresholds.settable import Thresholds

    name = whole.trace.source.shown_as
    chosen = choose_kind(text, levels_of([summarise(whole, 0, name, 1, Thresholds())]), name)
    return whole.part(rows_of_kind(whole, chosen.rule), whole.active)


def named_or_stored(named: Named, stored: Manifest) -> Named:
    """A flag that names a program replaces all that `study.toml` says of which one it is."""
    return named if any(named) else Named(stored.process, stored.container, stored.port)


def _place_in_study(
    path: Path, cache: Cache, progress: Progress
) -> tuple[Manifest, int | None, ResultsFiles]:
    try:
        layout = find_levels([path], None, cache, progress)
    except BadManifest:
        raise
    except BperfError:
        # A name that gives no clear load does not matter for one trace.
        return Manifest(), None, ResultsFiles()
    return layout.manifest, layout.traces[0].load, layout.traces[0].results
