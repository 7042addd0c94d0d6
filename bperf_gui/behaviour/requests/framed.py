"""Requests on HTTP/2 connections, with the bounds that their frames give them where `--names` read those."""

import numpy as np

from bperf_gui.behaviour.requests.logged import LOGGED, on_wire
from bperf_gui.names.file import Miss
from bperf_gui.state.named_exchanges import by_message, exchanges_of
from bperf_gui.state.trace import Trace
from bperf_gui.support.thresholds.names import FRAMED_SHARE
from bperf_gui.tables.arrays import rows_at
from bperf_gui.tables.schema import NULL


def find_framed(trace: Trace, descriptors: np.ndarray, chains: np.ndarray | None) -> np.ndarray | None:
    """Of LOGGED, in the order in which they are read. None unless the frames show nearly all requests."""
    found, messages = exchanges_of(trace), trace.messages
    if found.counters.get(Miss.SKIPPED_PACKETS) or found.counters.get(Miss.OVER_LIMIT):
        return None
    rows = found.rows[(found.rows["stream"] > 0) & (found.rows["received"] != NULL)]
    rows = rows[np.isin(messages["descriptor"][rows["received"]], descriptors)]
    asked, rows = len(rows), rows[rows["reply"] != NULL]
    rows = rows[messages["end"][rows["received"]] <= messages["start"][rows["reply"]]]
    if not len(rows) or len(rows) < FRAMED_SHARE * asked:
        return None
    questions, answers = rows_at(messages, rows["received"]), rows_at(messages, rows["reply"])
    framed = np.zeros(len(rows), LOGGED)
    framed["question"], framed["answer"], framed["chain"] = rows["received"], rows["reply"], NULL
    # One receive takes all that came from its first byte until it returns.
    framed["arrived"] = rows["asked"].clip(on_wire(questions), questions["end"])
    framed["answered"] = on_wire(answers)
    if chains is not None:
        framed["chain"] = by_message(rows["reply"], chains["answer"])
        is_first = np.zeros(len(rows), bool)
        is_first[np.unique(framed["chain"], return_index=True)[1]] = True
        framed["chain"][~is_first | (chains["start"][framed["chain"]] < questions["end"])] = NULL
        if np.count_nonzero(framed["chain"] != NULL) < FRAMED_SHARE * len(chains):
            return None
    return framed[np.argsort(questions["end"], kind="stable")]
