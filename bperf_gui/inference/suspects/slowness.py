"""Which requests are slow, and how slow, with no label from the user."""

from dataclasses import dataclass

import numpy as np

from bperf_gui.support.thresholds.fixed import SLOW_QUANTILE


@dataclass(frozen=True)
class Yardstick:
    """What the requests of one load level are measured against."""

    limit_ms: float
    origin_ms: float = 0.0
    """Subtracted from latencies, so that several levels fit on one plot."""
    peers_ms: np.ndarray | None = None
    """The level's latencies, in order. None where the user set the limit."""

    @staticmethod
    def of_level(ordered_ms: np.ndarray, among_others: bool) -> "Yardstick":
        median, limit = np.quantile(ordered_ms, [0.5, SLOW_QUANTILE]).tolist()
        return Yardstick(limit, median if among_others else 0.0, ordered_ms)

    def is_slow(self, latency_ms: np.ndarray) -> np.ndarray:
        return latency_ms > self.limit_ms

    def slowness(self, latency_ms: np.ndarray) -> np.ndarray:
        """The share of its level that is faster: the mean of `is_slow` over every limit one might set."""
        if self.peers_ms is None:
            return self.is_slow(latency_ms).astype(float)
        below, up_to = (
            self.peers_ms.searchsorted(latency_ms),
            self.peers_ms.searchsorted(latency_ms, "right"),
        )
        return (below + up_to) / (2 * len(self.peers_ms))
