"""The traces of several machines as one, on the first machine's clock."""

import functools
from typing import Any

import numpy as np

from bperf_gui.state.connections import time_messages
from bperf_gui.state.hosts.alignment import Alignment, align
from bperf_gui.state.hosts.crossing import distinct_names, name_remote_wakers
from bperf_gui.state.hosts.stacks import join_stacks
from bperf_gui.state.hosts.tables import Joiner, by_time, firsts, shift, time_order
from bperf_gui.state.machines import Host, Hosts
from bperf_gui.state.stacks.model import Stacks
from bperf_gui.state.trace import Trace
from bperf_gui.support.progress import Progress
from bperf_gui.tables.arrays import among, rows_at
from bperf_gui.tables.kinds import Kind, Op
from bperf_gui.tables.schema import MISSING, TABLES, instant, quantity, row_of

_READING_SHARE = 0.9
_GROUPED = {"spans": "threads", "calls": "threads", "frames": "threads", "slices": "cpu", "interrupts": "cpu"}
_IN_TIME_ORDER = (
    "messages",
    "packets",
    "retransmissions",
    "heap_events",
    "page_fallbacks",
    "losses",
    "blocks",
    "reclaims",
)
_BY_HOST = "threads", "processes", "descriptors", "connections", "transfers"
_STACK_EVENT = {
    "time": instant("When it happened"),
    "thread": row_of("threads", "Whose stack it has"),
    "woken": row_of("threads", "A wake-up's target"),
    "type": quantity("i4", "Its type"),
    "cpu": quantity("i2", "The CPU"),
}


class TraceOfHosts(Trace):
    """Each host's state is cached by itself, and they are joined when opened."""

    def _load(self, with_events: bool, progress: Progress) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        names, sources = zip(*self.source.hosts, strict=True)
        share = _READING_SHARE / len(sources)
        steps = (progress.part(at * share, (at + 1) * share) for at in range(len(sources)))
        traces = [
            Trace(source, self._cache, self._reader_choice, with_events, step, self.symbols)
            for source, step in zip(sources, steps, strict=True)
        ]
        progress.report("Bringing the clocks together", _READING_SHARE)
        found = align(names, traces)
        self._parts = parts = [traces[at] for at in found.order]
        starts = {name: firsts([len(_rows(part, name)) for part in parts]) for name in (*_BY_HOST, "calls")}
        starts["cpu"] = firsts([len(part.slices.offsets) - 1 or 1 for part in parts])
        starts["type"] = firsts([len(part.types) for part in parts])
        clocks = [found.clocks[at] for at in found.order]
        self._joiner = Joiner(clocks, starts, self.workspace)
        own_rows = zip(*(starts[name] for name in ("threads", "processes", "cpu", "type")), strict=True)
        self.hosts = Hosts(
            [
                Host(names[at], traces[at].format, found.clocks[at], *rows)
                for at, rows in zip(found.order, own_rows, strict=False)
            ]
        )
        facts = self._facts(found)
        return facts, self._tables(found, facts["call_names"])

    def _facts(self, found: Alignment) -> dict[str, Any]:
        parts = self._parts
        each = list(zip(self.hosts.each, parts, strict=True))
        ends = [host.clock.convert(np.array([part.start_ns, part.end_ns])) for host, part in each]
        return {
            "format": parts[0].format,
            "recording": parts[0].recording,
            "start_ns": int(np.min(ends)),
            "end_ns": int(np.max(ends)),
            "cpus": [host.first_cpu + cpu for host, part in each for cpu in part.cpus],
            "types": [list(vars(event).values()) for part in parts for event in part.types],
            "call_names": list(dict.fromkeys(name for part in parts for name in part.call_names)),
            "recorded": set().union(*(part._kinds for part in parts)),
            "recorded_ops": set().union(*(part._ops for part in parts)),
            "texts": [text for part in parts for text in part.texts.items()],
            "irq_names": [],
            "control_groups": [path for part in parts for path in part.control_groups],
            "binaries": [
                binary._replace(process=binary.process + host.first_process * (binary.process >= 0))
                for host, part in each
                for binary in part.binaries
            ],
            "warnings": [warning for part in parts for warning in part.warnings]
            + [f"{self.source.shown_as}: {warning}" for warning in found.warnings],
        }

    def _tables(self, found: Alignment, call_names: list[str]) -> dict[str, np.ndarray]:
        parts, joiner = self._parts, self._joiner
        tables = {
            name: joiner.rows([_rows(part, name) for part in parts], name if name in TABLES else "spans")
            for name in (*_BY_HOST, *_IN_TIME_ORDER, *_GROUPED)
        }
        tables |= {name: by_time(tables[name]) for name in _IN_TIME_ORDER}
        for name, key in _GROUPED.items():
            tables[f"{name}_offsets"] = joiner.offsets([getattr(part, name).offsets for part in parts], key)
        stack_events = joiner.rows([part.stack_events for part in parts], _STACK_EVENT)
        self._stack_order = time_order(stack_events)
        tables["stack_events"] = rows_at(stack_events, self._stack_order)
        tables["type_counts"] = np.concatenate([part.type_counts for part in parts])
        self._renumber_undeclared(tables, call_names)

        first = dict(zip(found.order, joiner.starts["connections"], strict=False))
        for (ours, theirs), rows in found.connections.items():
            tables["connections"]["mirror"][first[ours] + rows[:, 0]] = first[theirs] + rows[:, 1]
        time_messages(
            tables["messages"],
            tables["descriptors"],
            tables["connections"],
            tables["transfers"],
            self.workspace,
            any(part.records(Kind.TCP_PROBE) for part in parts),
        )
        name_remote_wakers(tables, self.hosts)
        return tables

    def _renumber_undeclared(self, tables: dict[str, np.ndarray], call_names: list[str]) -> None:
        """A call's name is a place in a list, and a span's resource may be a descriptor's row."""
        starts, first_spans = self._joiner.starts, firsts([len(part.spans.rows) for part in self._parts])
        places = {name: place for place, name in enumerate(call_names)}
        for host, part in enumerate(self._parts):
            calls = tables["calls"][starts["calls"][host] : starts["calls"][host + 1]]
            calls["name"] = np.array([places[name] for name in part.call_names], np.int16)[calls["name"]]
            spans = tables["spans"][first_spans[host] : first_spans[host + 1]]
            rows = np.flatnonzero((spans["call"] >= 0) & (spans["resource"] >= 0))
            rows = rows[~among(tables["calls"]["op"][spans["call"][rows]], (Op.FUTEX_WAIT, Op.SEMAPHORE))]
            spans["resource"][rows] += starts["descriptors"][host]

    def close(self) -> None:
        for part in self._parts:
            part.close()

    @property
    def events(self) -> np.ndarray:
        with self._lock:
            if self._events is None:
                self._events = by_time(self._joiner.rows([part.events for part in self._parts], "events"))
            return self._events

    def load_stacks(self, progress: Progress) -> Stacks:
        with self._lock:
            if self._stacks is None:
                share = 1 / len(self._parts)
                each = [
                    part.load_stacks(progress.part(at * share, (at + 1) * share))
                    for at, part in enumerate(self._parts)
                ]
                self._stacks = join_stacks(each, self._joiner, self._stack_order)
            return self._stacks

    def event_fields(self, event: np.void) -> dict[str, Any]:
        place = int(self.hosts.of_types(event["type"]))
        host, own = self.hosts[place], np.array([event])
        own["type"] -= host.first_type
        own["time"] = host.clock.recorded(int(event["time"]))
        return self._parts[place].event_fields(own[0])

    def sightings(self, text: str, number: int | None, progress: Progress) -> np.ndarray | None:
        """The hosts' places overlap, so they do not tell one event from another."""
        return None

    def field_column(self, events: np.ndarray, field: str) -> np.ndarray:
        values, places = np.full(len(events), MISSING), self.hosts.of_types(events["type"])
        for place, part in enumerate(self._parts):
            own = rows_at(events, np.flatnonzero(places == place))
            shift(own["type"], -self.hosts[place].first_type)
            values[places == place] = part.field_column(own, field)
        return values

    @functools.cached_property
    def process_names(self) -> list[str]:
        return distinct_names(self, [name for part in self._parts for name in part.process_names])

    def interrupt_name(self, interrupt: np.void) -> str:
        return self._parts[int(self.hosts.of_cpus(interrupt["cpu"]))].interrupt_name(interrupt)


def _rows(trace: Trace, table: str) -> np.ndarray:
    return getattr(trace, table).rows if table in _GROUPED else getattr(trace, table)
