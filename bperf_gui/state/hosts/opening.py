"""Opens a run, whether it is the trace of one machine or of several."""

from bperf_gui.inputs.sources import Source
from bperf_gui.state.trace import Trace
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.progress import Progress
from bperf_gui.symbols.search import NO_SYMBOLS, SymbolOptions


def open_run(
    source: Source,
    cache: Cache,
    reader: str,
    with_events: bool,
    progress: Progress,
    symbols: SymbolOptions = NO_SYMBOLS,
) -> Trace:
    if not source.hosts:
        return Trace(source, cache, reader, with_events, progress, symbols)
    from bperf_gui.state.hosts.trace import TraceOfHosts

    return TraceOfHosts(source, cache, reader, with_events, progress, symbols)
