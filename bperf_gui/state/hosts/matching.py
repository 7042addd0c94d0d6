"""Finds the connections that two machines share, and the packets that both saw.

LTTng has sequence numbers. Otherwise bytes are counted from the connection's opening, and where that lies
before a trace, from the one shift at which the gaps between messages are the same at both ends.
"""

from typing import NamedTuple

import numpy as np

from bperf_gui.state.endpoints import endpoint_name
from bperf_gui.state.trace import Trace
from bperf_gui.support.thresholds.fixed import CLEAR_LEAD
from bperf_gui.tables.arrays import group_rows
from bperf_gui.tables.schema import NULL

_MOST_CONNECTIONS = 500
_MOST_SHIFT_SEARCHES = 32
_COMPARED, _FEWEST_COMPARED = 24, 4
_MOST_SHIFTS = 100_000


class Packets(NamedTuple):
    """Each on the clock of its own end."""

    left: np.ndarray
    arrived: np.ndarray


class _Stream(NamedTuple):
    """What one end saw of one direction of a connection."""

    times: np.ndarray
    sizes: np.ndarray
    sequences: np.ndarray | None
    openings: np.ndarray

    @property
    def positions(self) -> np.ndarray:
        return np.cumsum(self.sizes, dtype=np.int64) - self.sizes


class Ends:
    """A trace's ends of connections to other machines."""

    def __init__(self, trace: Trace) -> None:
        self.connections = connections = trace.connections
        self.rows = np.flatnonzero(
            (connections["mirror"] == NULL) & ~connections["unix"] & is_routed(connections["peer_address"])
        )
        transfers, messages = trace.transfers, trace.messages
        self._transfers = group_rows(
            transfers, 2 * transfers["connection"] + transfers["outgoing"], 2 * len(connections)
        )
        on = trace.descriptors["connection"][messages["descriptor"]]
        sends = messages["sent"] & (messages["size"] > 0)
        self._sends = group_rows(messages, np.where(sends, on, NULL), len(connections))

    def column(self, name: str) -> list[int]:
        return self.connections[name][self.rows].tolist()

    def traffic(self, rows: np.ndarray) -> np.ndarray:
        return np.diff(self._transfers.offsets[::2])[rows]

    def stream(self, connection: int, outgoing: bool) -> _Stream:
        rows = self._transfers.of(2 * connection + outgoing)
        data, openings = rows[rows["size"] > 0], rows["start"][rows["size"] == 0]
        if len(data) and (data["sequence"] != NULL).all():
            data = data[np.sort(np.unique(data["sequence"], return_index=True)[1])]  # less retransmissions
            return _Stream(data["start"], data["size"], data["sequence"], openings)
        # Without the packets, a send's entry is the latest time that is surely before they left.
        if outgoing and len(self._sends.of(connection)):
            data = self._sends.of(connection)
        return _Stream(data["start"], data["size"], None, openings)


def is_routed(addresses: np.ndarray) -> np.ndarray:
    """Neither unknown nor loopback; `::1` is stored as 1."""
    return (addresses > 1) & (addresses >> 24 != 127)


def shared_connections(ours: Ends, theirs: Ends) -> np.ndarray:
    """Rows of (our connection, their end of it)."""
    by_ports: dict[tuple[int, int], list[tuple[int, int, int]]] = {}
    columns = "peer_port", "local_port", "peer_address", "local_address"
    for row, *ports, peer, local in zip(theirs.rows.tolist(), *map(theirs.column, columns), strict=True):
        by_ports.setdefault((ports[0], ports[1]), []).append((row, peer, local))
    columns = "local_port", "peer_port", "local_address", "peer_address"
    pairs = [
        (row, other)
        for row, *ports, local, peer in zip(ours.rows.tolist(), *map(ours.column, columns), strict=True)
        for other, their_peer, their_local in by_ports.get((ports[0], ports[1]), ())
        # Not every event has the local address.
        if local in (0, their_peer) and their_local in (0, peer) and (local or their_local)
    ]
    return np.array(pairs, np.int64).reshape(-1, 2)


def translated_peer(ours: Ends, theirs: Ends, our_rows: np.ndarray, their_rows: np.ndarray) -> str | None:
    """Of these unmatched ends: an address that we call, whose data they seem to get under another."""
    callers = dict(
        zip(theirs.connections["peer_port"][their_rows].tolist(), their_rows.tolist(), strict=True)
    )
    for row in our_rows[:_MOST_CONNECTIONS].tolist():
        end = ours.connections[row]
        other = callers.get(int(end["local_port"]))
        if other is None or end["local_port"] < end["peer_port"]:
            continue
        asked, heard = ours.stream(row, True).sizes, theirs.stream(other, False).sizes
        if len(asked) and asked.sum() == heard.sum():
            return endpoint_name(end["peer_address"], end["peer_port"])
    return None


def shared_packets(sender: Ends, receiver: Ends, pairs: np.ndarray) -> Packets:
    """`pairs` are (the sender's connection, the receiver's). Of many, the busiest and an even sample."""
    busiest = np.argsort(-sender.traffic(pairs[:, 0]), kind="stable")[:_MOST_SHIFT_SEARCHES]
    sample = np.arange(0, len(pairs), len(pairs) // _MOST_CONNECTIONS + 1)
    found = [Packets(np.zeros(0, np.int64), np.zeros(0, np.int64))]
    for at in np.union1d(busiest, sample).tolist():
        sent, received = sender.stream(pairs[at, 0], True), receiver.stream(pairs[at, 1], False)
        if not (len(sent.times) and len(received.times)):
            continue
        if sent.sequences is not None and received.sequences is not None:
            found.append(_at_equal(sent, sent.sequences, received, received.sequences))
        elif len(sent.openings) == len(received.openings) > 0:
            found.append(_at_equal(sent, _since_opening(sent), received, _since_opening(received)))
        elif at in busiest and (shift := _shift(sent, received)) is not None:
            found.append(_at_equal(sent, sent.positions, received, received.positions + shift))
    return Packets(*map(np.concatenate, zip(*found, strict=True)))


def _at_equal(sent: _Stream, sent_keys: np.ndarray, received: _Stream, keys: np.ndarray) -> Packets:
    same, left, arrived = np.intersect1d(sent_keys, keys, return_indices=True)
    return Packets(sent.times[left[same >= 0]], received.times[arrived[same >= 0]])


def _since_opening(stream: _Stream) -> np.ndarray:
    """A key for each first byte, as ports are reused. Negative before the first opening."""
    positions, life = stream.positions, stream.openings.searchsorted(stream.times, "right") - 1
    return (life << 40) + positions - positions[life.searchsorted(life)]


def _shift(sent: _Stream, received: _Stream) -> int | None:
    """How many more bytes the sender's trace has at the front; negative if the receiver's has more."""
    compared = min(_COMPARED, len(sent.times) // 2, len(received.times) // 2)
    if compared >= _FEWEST_COMPARED:
        shifts = np.concatenate([sent.positions[:_MOST_SHIFTS], -received.positions[1:_MOST_SHIFTS]])
        misfits = np.concatenate([_misfits(received, sent, compared), _misfits(sent, received, compared)[1:]])
        best, second = np.argsort(misfits)[:2]
        if CLEAR_LEAD * misfits[best] < misfits[second]:
            return int(shifts[best])
    # Both traces hold the whole of the load.
    return 0 if sent.sizes.sum() == received.sizes.sum() else None


def _misfits(head: _Stream, whole: _Stream, compared: int) -> np.ndarray:
    """For each row of `whole`: how much the delays would vary, if `head` began there."""
    positions, offsets = whole.positions, head.positions[:compared]
    starts = positions[:_MOST_SHIFTS]
    wanted = starts[:, None] + offsets
    rows = positions.searchsorted(wanted).clip(max=len(positions) - 1)
    delays = (whole.times[rows] - whole.times[0]) - (head.times[:compared] - head.times[0])
    # A send may arrive in several packets, and several sends in one, so not every first byte has a match.
    twins = positions[rows] == wanted
    changes = np.abs(np.where(twins, delays - delays[:, :1], 0)).sum(axis=1)
    count = twins.sum(axis=1)
    usable = (count >= _FEWEST_COMPARED) & (wanted[:, -1] <= positions[-1])
    return np.where(usable, changes / (count - 1).clip(1), np.inf)
