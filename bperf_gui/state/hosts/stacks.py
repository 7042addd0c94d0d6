"""The call stacks of several machines as one set."""

from collections.abc import Sequence

import numpy as np

from bperf_gui.state.hosts.tables import Joiner, firsts, shift
from bperf_gui.state.stacks.model import Stacks
from bperf_gui.tables.schema import TABLES
from bperf_gui.tables.stacks import BY_THREAD, STACK_TABLES, STACK_TEXT


def join_stacks(parts: Sequence[Stacks], joiner: Joiner, event_order: np.ndarray) -> Stacks:
    """`event_order` puts the hosts' `stack_events`, one after another, in order of time."""
    starts = {name: firsts([len(part.tables[name]) for part in parts]) for name in STACK_TABLES}
    joiner.starts |= starts
    tables = {name: joiner.rows([part.tables[name] for part in parts], name) for name in STACK_TABLES}
    for name in BY_THREAD:
        tables[f"{name}_offsets"] = joiner.offsets(
            [part.tables[f"{name}_offsets"] for part in parts], "threads"
        )
    first_texts, of_events = firsts([len(part.texts) for part in parts]), []
    for host, part in enumerate(parts):
        for name in STACK_TABLES:
            own = tables[name][starts[name][host] : starts[name][host + 1]]
            for label, column in TABLES[name].columns.items():
                if column.about.endswith(STACK_TEXT):
                    shift(own[label], first_texts[host])
        of_events.append(part.of_events.copy())
        shift(of_events[-1], starts["call_sites"][host])
    tables["event_sites"] = np.concatenate(of_events)[event_order]
    texts = [text for part in parts for text in part.texts]
    notes = [note for part in parts for note in part.script_notes]
    go_notes = [note for part in parts for note in part.go_notes]
    return Stacks({"texts": texts, "script_notes": notes, "go_notes": go_notes}, tables)
