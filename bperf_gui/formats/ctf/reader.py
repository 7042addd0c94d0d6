"""The built-in reader of CTF."""

import contextlib
import functools
import threading
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, wait
from pathlib import Path
from typing import Any

import numpy as np

from bperf_gui.formats.census import Census
from bperf_gui.formats.ctf.byte_search import sightings
from bperf_gui.formats.ctf.decoding import Buffers, StreamDecoder, TextInbox
from bperf_gui.formats.ctf.lookup import Lookup
from bperf_gui.formats.ctf.merging import Workers, merged
from bperf_gui.formats.ctf.metadata import blaming
from bperf_gui.formats.ctf.parts import Channel, list_types, open_parts, recording_of
from bperf_gui.formats.ctf.plan import Plan, build_plan
from bperf_gui.formats.ctf.streams import event_bits, survey
from bperf_gui.formats.reader import ROW, Selector, Wanted
from bperf_gui.inputs.stamps import Stamps
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

_READING = "Reading events"
_REPORT_SECONDS = 0.05
_PERF_CPU = "perf_cpu"
CALL_STACKS = ("callstack_kernel", "callstack_user")


class CtfReader:
    """The folders of one recording, each with a `metadata` file, as one trace."""

    def __init__(self, folders: Sequence[Path], stamps: Stamps | None = None) -> None:
        """With `stamps`, it reads the files as they were then."""
        self.warnings: list[str] = []
        self.texts: dict[int, str] = {}
        parts = open_parts(folders, self.warnings)
        self._metadata = parts[0].folder / "metadata"
        self.format = parts[0].trace.format
        machines = (part.trace.environment.get("machine") for part in parts)
        self.architecture = next((machine for machine in machines if isinstance(machine, str)), None)
        self.recording = recording_of(parts)
        self.types = list_types(parts)
        self.has_stacks = np.array(
            [any(f"{c}[0]" in kind.context for c in CALL_STACKS) for kind in self.types]
        )
        found = survey(parts, stamps)
        self._streams, self.losses = found.streams, found.losses
        self.warnings += found.warnings
        self._bits = sum(map(event_bits, self._streams))
        if not self._bits:
            raise self._no_events()
        self._channels = list(dict.fromkeys(packet.channel for stream in self._streams for packet in stream))
        # Planning now refuses at once a layout that the interpreter cannot follow.
        self._counting_plans = self._plans(
            [Wanted(cpu=_PERF_CPU) if _PERF_CPU in kind.fields else Wanted() for kind in self.types]
        )
        self._surveyed = len(self.losses), len(self.warnings)

    def batches(self, select: Selector, progress: Progress) -> Iterator[np.ndarray]:
        asked = (select(kind) for kind in self.types)
        decoders = self._decoders(
            self._plans([request._replace(slots=tuple(request.slots)) for request in asked]), True
        )
        inbox, any_events = TextInbox(), False
        with self._workers(inbox) as workers:
            for batch in merged(decoders, workers, self._collect):
                inbox.move_to(self.texts)
                self._report(decoders, progress)
                any_events = True
                yield batch
        if not any_events:
            raise self._no_events()

    def census(self, progress: Progress) -> Census:
        decoders = self._decoders(self._counting_plans, False)
        skews = [kind.skew_ns for kind in self.types]
        stop = threading.Event()

        def count(decoder: StreamDecoder) -> list[int]:
            """The recorded times of the stream's first and last events."""
            rows, filled = np.zeros(2, ROW), 0
            rows["type"] = -1
            while not decoder.finished and not stop.is_set():
                filled = decoder.decode_window(workers.buffers, rows, filled)
            return [time + skews[kind] for time, kind in rows[["time", "type"]].tolist() if kind >= 0]

        with self._workers(TextInbox()) as workers:
            try:
                running = {workers.submit(count, decoder) for decoder in decoders}
                times: list[int] = []
                while running:
                    done, running = wait(running, _REPORT_SECONDS, FIRST_EXCEPTION)
                    times += [time for job in done for time in job.result()]
                    self._report(decoders, progress)
            finally:
                stop.set()
        for decoder in decoders:
            self._collect(decoder)
        if not times:
            raise self._no_events()
        counts = np.sum([buffers.counts for buffers in workers.all_buffers], axis=0)
        seen = np.any([buffers.cpus_seen[1:] for buffers in workers.all_buffers], axis=0)
        return Census(counts, min(times), max(times), np.flatnonzero(seen).tolist())

    def fields(self, place: int, type_index: int) -> dict[str, Any]:
        return self._lookup.fields(int(place))

    def column(self, places: np.ndarray, type_index: int, field: str) -> np.ndarray:
        inbox = TextInbox()
        values = self._lookup.column(places, type_index, field, Buffers(len(self.types), inbox))
        inbox.move_to(self.texts)
        return values

    def sequences(self, places: np.ndarray, type_index: int, field: str) -> tuple[np.ndarray, np.ndarray]:
        """The lengths of a context's sequences of whole words, and their elements. `places` must rise."""
        return self._lookup.sequences(places, type_index, field, Buffers(len(self.types), TextInbox()))

    def sightings(
        self, types: Collection[int], text: str, number: int | None, progress: Progress
    ) -> np.ndarray | None:
        """Places within events that may hold this text or number; None where that cannot be narrowed."""
        return sightings(
            [packet for stream in self._streams for packet in stream], types, text, number, progress
        )

    def close(self) -> None:
        """No file stays open between reads."""

    @functools.cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self._streams)

    def _plans(self, wanted: Sequence[Wanted]) -> dict[Channel, Plan]:
        plans = {}
        for channel in self._channels:
            with blaming(channel.metadata):
                chosen = {number: (index, wanted[index]) for number, index in channel.types.items()}
                plans[channel] = build_plan(channel.layout, chosen)
        return plans

    def _decoders(self, plans: dict[Channel, Plan], keep_rows: bool) -> list[StreamDecoder]:
        """A second pass finds the same damage again, so it forgets what the first found."""
        del self.losses[self._surveyed[0] :], self.warnings[self._surveyed[1] :]
        return [StreamDecoder(stream, plans, keep_rows) for stream in self._streams]

    @contextlib.contextmanager
    def _workers(self, inbox: TextInbox) -> Iterator[Workers]:
        workers = Workers(lambda: Buffers(len(self.types), inbox))
        try:
            yield workers
        finally:
            workers.shutdown(cancel_futures=True)

    def _collect(self, decoder: StreamDecoder) -> None:
        self.losses += decoder.losses
        self.warnings += decoder.warnings
        decoder.losses, decoder.warnings = [], []

    def _report(self, decoders: Sequence[StreamDecoder], progress: Progress) -> None:
        progress.report(_READING, sum(decoder.bits_done for decoder in decoders) / self._bits)

    def _no_events(self) -> BperfError:
        cause = f": {self.warnings[0]}" if self.warnings else ""
        return BperfError(f"{self._metadata} describes a trace with no events{cause}")
