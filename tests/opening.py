"""Opens the state of any trace, and compares two studies."""

from bperf_gui.inputs.sources import locate
from bperf_gui.state.trace import Trace
from bperf_gui.study.comparing import compare_opened
from bperf_gui.study.study import Study
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.progress import Progress
from bperf_gui.symbols.search import NO_SYMBOLS


def state_of(path, symbols=NO_SYMBOLS, with_events=False):
    cache = Cache(enabled=False)
    return Trace(locate(path, cache, Progress()), cache, "auto", with_events, Progress(), symbols)


def compare_studies(before, after, options, progress):
    with Study(before, options, progress) as old, Study(after, options, progress) as new:
        return compare_opened(old, new, progress)
