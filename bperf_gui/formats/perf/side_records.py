"""What the records between the samples say: mappings, build ids, control groups and losses."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from bperf_gui.formats.perf import abi
from bperf_gui.formats.perf.cursor import Cursor, Overrun, text_of
from bperf_gui.formats.perf.records import Records
from bperf_gui.formats.perf.survey import AFTER_DAMAGE, RecordSurvey
from bperf_gui.formats.reader import MAX_CPUS, Loss

KERNEL = "[kernel.kallsyms]"
_BUILD_ID_BYTES = 20
_EXECUTABLE = 4
_MOST_LOST = 1 << 48


class Mapping(NamedTuple):
    time: int
    """0 if it was there before the recording."""
    pid: int
    """-1 for the kernel and its modules."""
    start: int
    end: int
    offset: int
    path: str
    build_id: str | None
    executable: bool
    inode: int = 0


class NewSpace(NamedTuple):
    """A process gets a copy of its parent's mappings, or by an exec, with no parent, none."""

    time: int
    pid: int
    parent: int | None


class _Side(NamedTuple):
    kind: int
    misc: int
    body: Cursor
    row: Any


def _sides(survey: RecordSurvey, *kinds: int) -> Iterator[_Side]:
    for row in survey.sides[np.isin(survey.sides["kind"], kinds)]:
        body = survey.read(row["place"], row["body_end"])
        kind, misc, _ = body.numbers("IHH")
        yield _Side(kind, misc, body, row)


def build_ids_in(section: Cursor) -> dict[str, str]:
    """By path. The section is a row of records."""
    found = {}
    with contextlib.suppress(Overrun):
        while True:
            _, misc, size = section.numbers("IHH")
            body = Cursor(section.take(size - abi.HEAD_BYTES), section.order, 4)
            digest = body.take(24)
            length = (
                min(digest[_BUILD_ID_BYTES], _BUILD_ID_BYTES) if misc & abi.BUILD_ID_SIZE else _BUILD_ID_BYTES
            )
            found[text_of(body.data[body.at :])] = digest[:length].hex()
    return found


def injected_build_ids(survey: RecordSurvey) -> dict[str, str]:
    """Those that `perf inject -b` puts among the records."""
    sides = _sides(survey, abi.BUILD_ID)
    return build_ids_in(Cursor(b"".join(side.body.data for side in sides), survey.order))


def mappings_of(survey: RecordSurvey, build_ids: dict[str, str]) -> list[Mapping]:
    mappings = []
    for kind, misc, body, row in _sides(survey, abi.MMAP, abi.MMAP2):
        with contextlib.suppress(Overrun):
            pid, _, start, length, offset = body.numbers("iiQQQ")
            build_id, inode, executable = None, 0, not misc & abi.MMAP_DATA
            if kind == abi.MMAP2:
                identity, (protection, _) = body.take(24), body.numbers("II")
                build_id = identity[4 : 4 + identity[0]].hex() if misc & abi.MMAP_BUILD_ID else None
                inode = 0 if build_id else Cursor(identity, body.order, 8).number("Q")
                executable = bool(protection & _EXECUTABLE) if protection else executable
            path = text_of(body.data[body.at :])
            build_id = build_id or build_ids.get(KERNEL if path.startswith(KERNEL) else path)
            end, time = min(start + length, 2**64 - 1), max(int(row["time"]), 0)
            mappings.append(Mapping(time, pid, start, end, offset, path, build_id, executable, inode))
    return sorted(mappings, key=lambda mapping: mapping.time)


def new_spaces_of(survey: RecordSurvey) -> list[NewSpace]:
    spaces = []
    for kind, misc, body, row in _sides(survey, abi.FORK, abi.COMM):
        with contextlib.suppress(Overrun):
            pid, parent = body.numbers("ii")
            if row["time"] > 0 and kind == abi.FORK and pid != parent and not misc & abi.FORK_EXEC:
                spaces.append(NewSpace(int(row["time"]), pid, parent))
            elif row["time"] > 0 and kind == abi.COMM and misc & abi.COMM_EXEC:
                spaces.append(NewSpace(int(row["time"]), pid, None))
    return sorted(spaces, key=lambda space: space.time)


def control_groups_of(survey: RecordSurvey) -> dict[int, str]:
    """Their paths, by id."""
    paths = {}
    for side in _sides(survey, abi.CGROUP):
        with contextlib.suppress(Overrun):
            an_id = side.body.number("q")
            paths[an_id] = side.body.text()
    return paths


def losses_of(records: Records, survey: RecordSurvey, cut_cpus: Iterable[int]) -> list[Loss]:
    """`cut_cpus` are those whose last events are missing."""
    first, last = survey.first_ns, survey.last_ns

    def loss(cpu: int, start: int, end: int, count: int | None) -> Loss:
        start, end = sorted(min(max(time, first), last) for time in (start, end))
        return Loss(cpu, start, end, count)

    spoiled = survey.sides[survey.sides["kind"] == AFTER_DAMAGE]
    losses = [
        loss(cpu, before, time, None) for time, before, cpu in spoiled[["time", "before", "cpu"]].tolist()
    ]
    totals: Counter[int] = Counter()
    cpu_of_id = _cpus_of_ids(survey) if survey.kinds[abi.LOST_SAMPLES] else {}
    reported: Counter[int] = Counter()
    for kind, misc, body, row in _sides(survey, abi.LOST, abi.LOST_SAMPLES):
        with contextlib.suppress(Overrun):
            count, cpu = body.numbers("QQ" if kind == abi.LOST else "Q")[-1], int(row["cpu"])
            if not 0 < count < _MOST_LOST or (kind == abi.LOST_SAMPLES and misc & abi.FILTERED_BY_BPF):
                continue
            if kind == abi.LOST_SAMPLES and row["time"] <= 0:
                totals[cpu_of_id.get(_id_of(records, survey, row), -1)] += count
                continue
            losses.append(
                loss(cpu, int(row["before"]), int(row["time"] if row["time"] > 0 else row["before"]), count)
            )
            reported[cpu] += count if kind == abi.LOST else 0
    # perf ends with each event's total. What the kernel has not reported was lost after a CPU's last record.
    if -1 in totals or -1 in reported:
        totals, reported = Counter({-1: totals.total()}), Counter({-1: reported.total()})
    losses += [
        loss(cpu, survey.last_by_cpu.get(cpu, last), last, n) for cpu, n in (totals - reported).items()
    ]
    losses += [
        loss(cpu, time, last, None) for cpu in cut_cpus if (time := survey.last_by_cpu.get(cpu, last)) < last
    ]
    return sorted(losses, key=lambda loss: loss.start_ns)


def _id_of(records: Records, survey: RecordSurvey, row: Any) -> int | None:
    place = int(row["place"])
    at = place + survey.read(place, place + abi.HEAD_BYTES).numbers("IHH")[2] - records.last_id_offset
    return survey.read(at, at + 8).number("q") if records.last_id_offset else None


def _cpus_of_ids(survey: RecordSurvey) -> dict[int | None, int]:
    cpus: dict[int | None, int] = {}
    for side in _sides(survey, abi.ID_INDEX):
        with contextlib.suppress(Overrun):
            for _ in range(side.body.number("Q")):
                an_id, _, cpu, _ = side.body.words(4)
                cpus[an_id] = cpu if 0 <= cpu < MAX_CPUS else -1
    return cpus
