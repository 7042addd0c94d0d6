"""Estimates how fast the ring fills, which perf does not tell.

Context switches and soft interrupts come in proportion to a service's events, and the kernel counts them.
Each snapshot shows how many of them the ring holds.
"""

import collections
import re

_COUNTS = re.compile(r"^(?:ctxt|softirq) (\d+)", re.MULTILINE)
_USUAL_BYTES_A_COUNT = 600
_LOOKS_KEPT = 1200


class Filling:
    def __init__(self, ring_bytes: int, cpus: int) -> None:
        """`ring_bytes` is for each CPU. The work is seldom spread evenly, so only half of them count."""
        self._capacity = ring_bytes * max(cpus / 2, 1) / _USUAL_BYTES_A_COUNT
        self._looks: collections.deque[tuple[float, int]] = collections.deque(maxlen=_LOOKS_KEPT)

    def note(self, now: float, stat: str) -> None:
        """`stat` is the text of /proc/stat."""
        self._looks.append((now, sum(map(int, _COUNTS.findall(stat)))))

    def share_since(self, then: float) -> float:
        """Of the fullest CPU's ring."""
        first = next((count for time, count in self._looks if time >= then), self._looks[-1][1])
        return (self._looks[-1][1] - first) / self._capacity

    def learn(self, end: float, seconds: float, share: float) -> None:
        """The `seconds` up to `end` took that share of the fullest CPU's ring."""
        looks = [look for look in self._looks if end - seconds <= look[0] <= end]
        if len(looks) > 1 and share and looks[-1][1] > looks[0][1]:
            self._capacity = (looks[-1][1] - looks[0][1]) / (looks[-1][0] - looks[0][0]) * seconds / share
