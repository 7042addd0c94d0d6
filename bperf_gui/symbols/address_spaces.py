"""What each process had mapped, at any time."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bperf_gui.tables.schema import NULL

_FOREVER = 2**63 - 1


class Region(NamedTuple):
    time: int
    pid: int
    start: int
    end: int
    offset: int
    """Of `start` in its file. For JIT code it is `start`, so that addresses stay as they are."""
    mapping: int


class Birth(NamedTuple):
    """A process begins, with its parent's regions; or it calls exec, and has none."""

    time: int
    pid: int
    parent: int = NULL


class _Layer(NamedTuple):
    """Regions of one process that do not overlap, by address, each with the time from which it is there."""

    since: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    shifts: np.ndarray
    mappings: np.ndarray


class AddressSpaces:
    def __init__(self, regions: Iterable[Region], births: Iterable[Birth]) -> None:
        self._regions: dict[int, list[Region]] = defaultdict(list)
        self._births: dict[int, list[Birth]] = defaultdict(list)
        for region in sorted(regions, key=lambda region: region.time):
            self._regions[region.pid].append(region)
        for birth in sorted(births, key=lambda birth: birth.time):
            self._births[birth.pid].append(birth)
        self._layers: dict[tuple[int, int], list[_Layer]] = {}

    @property
    def highest_address(self) -> int:
        ends = (region.end for regions in self._regions.values() for region in regions)
        return max((end - 1 for end in ends if end <= _FOREVER), default=0)

    def locate(
        self, pids: np.ndarray, times: np.ndarray, addresses: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each address's mapping, or NULL, and its offset in that."""
        mappings, offsets = np.full(len(pids), NULL), addresses.copy()
        order = np.argsort(pids, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(pids[order])) + 1) if len(order) else ():
            pid = int(pids[own[0]])
            lives = np.searchsorted([birth.time for birth in self._births[pid]], times[own], "right")
            for life in np.unique(lives).tolist():
                at = own[lives == life]
                for layer in self._layers_of(pid, life):
                    found = layer.starts.searchsorted(addresses[at], "right") - 1
                    fits = (
                        (found >= 0) & (addresses[at] < layer.ends[found]) & (layer.since[found] <= times[at])
                    )
                    hit, found, at = at[fits], found[fits], at[~fits]
                    mappings[hit], offsets[hit] = layer.mappings[found], addresses[hit] + layer.shifts[found]
        return mappings, offsets

    def _history(self, pid: int, life: int, until: int) -> list[Region]:
        """The regions that a process has had since its last birth, with those that it inherited."""
        generations: list[tuple[int, int, list[Region]]] = []
        while (pid, life) not in (one[:2] for one in generations):
            births = self._births[pid]
            born = births[life - 1] if life else Birth(-_FOREVER, pid)
            until = min(until, births[life].time - 1 if life < len(births) else _FOREVER)
            generations.append(
                (pid, life, [one for one in self._regions[pid] if born.time <= one.time <= until])
            )
            if born.parent == NULL:
                break
            pid, until = born.parent, born.time
            life = sum(birth.time <= until for birth in self._births[pid])
        return [region for *_, regions in reversed(generations) for region in regions]

    def _layers_of(self, pid: int, life: int) -> list[_Layer]:
        """The newest first. A region lies in the layer above those that it replaces."""
        if (pid, life) not in self._layers:
            regions = [
                one for one in self._history(pid, life, _FOREVER) if 0 <= one.start < one.end <= _FOREVER
            ]
            # A JIT compiler maps the same pages over and over.
            latest: dict[tuple[int, int], Region] = {}
            regions = [one for one in regions if _is_news(one, latest)]
            rows = np.array(
                [(r.time, r.start, r.end, r.offset - r.start, r.mapping) for r in regions], np.int64
            )
            heights = np.zeros(len(rows), np.int64)
            for index, (_, start, end, *_) in enumerate(rows.tolist()):
                below = (rows[:index, 1] < end) & (rows[:index, 2] > start)
                heights[index] = heights[:index][below].max(initial=-1) + 1
            layers = (rows[heights == height] for height in np.unique(heights)[::-1])
            self._layers[pid, life] = [_Layer(*layer[np.argsort(layer[:, 1])].T) for layer in layers]
        return self._layers[pid, life]


def _is_news(region: Region, latest: dict[tuple[int, int], Region]) -> bool:
    before, latest[region.start, region.end] = latest.get((region.start, region.end)), region
    return not (before and before[2:] == region[2:] and region.offset == region.start)
