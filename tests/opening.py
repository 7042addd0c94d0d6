"""Opens the state of any trace."""

from bperf_gui.inputs.sources import locate
from bperf_gui.state.trace import Trace
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.progress import Progress
from bperf_gui.symbols.search import NO_SYMBOLS


def state_of(path, symbols=NO_SYMBOLS, with_events=False):
    cache = Cache(enabled=False)
    return Trace(locate(path, cache, Progress()), cache, "auto", with_events, Progress(), symbols)
