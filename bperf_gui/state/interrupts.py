"""Follows each CPU into its interrupts, and so finds the true cause of each wake-up."""

from typing import NamedTuple

import numpy as np

from bperf_gui.events import model as ev
from bperf_gui.formats.reader import IN_HARD_IRQ, IN_SOFT_IRQ, MAX_CPUS
from bperf_gui.support.compiled import Record, compiled
from bperf_gui.support.thresholds.fixed import LONGEST_FLIGHT_NS
from bperf_gui.tables.arrays import Appender, Room, Workspace, first_slot, new_row, record
from bperf_gui.tables.kinds import CALL_EVENTS, WAKE_EVENTS, Kind
from bperf_gui.tables.schema import NULL
from bperf_gui.tables.state import IDLE, INTERRUPT, PACKET, Cause, Context

# What this tracker leaves in the slots of a wake-up.
CAUSE, WAKER, SENT = 2, 3, 4

_TIMER, _NET_TX, _NET_RX, _BLOCK, _IRQ_POLL, _HRTIMER = 1, 2, 3, 4, 5, 8
_ENTRIES = Kind.IRQ_ENTRY.value, Kind.SOFTIRQ_ENTRY.value, Kind.TIMER_ENTRY.value
_EXITS = Kind.IRQ_EXIT.value, Kind.SOFTIRQ_EXIT.value, Kind.TIMER_EXIT.value
_DEPTH = 8
_PACKETS_IN_FLIGHT = 1 << 14

_LEVEL = record(sent="i8", packet="i8", sender="i4", number="i4", context="u1", cause="u1", network="?")
_FLIGHT = record(address="i8", sent="i8", sender="i4")


class Cpus(NamedTuple):
    levels: np.ndarray  # by CPU and depth; depth 0 is the thread's own context
    depth: np.ndarray
    since: np.ndarray
    flights: np.ndarray  # hashed by the buffer's address
    interrupts: Room
    packets: Room


class InterruptTracker:
    def __init__(self, workspace: Workspace) -> None:
        self._levels = np.zeros((MAX_CPUS, _DEPTH), _LEVEL)
        self._depth, self._since = np.zeros((2, MAX_CPUS), np.int64)
        self._flights = np.zeros(_PACKETS_IN_FLIGHT, _FLIGHT)
        self.interrupts = Appender(workspace, INTERRUPT)
        self.packets = Appender(workspace, PACKET)

    def prepare(self, events: int) -> Cpus:
        rooms = self.interrupts.room(events), self.packets.room(events)
        return Cpus(self._levels, self._depth, self._since, self._flights, *rooms)


@compiled
def _context_of(kind: int) -> int:
    if kind in (Kind.IRQ_ENTRY.value, Kind.IRQ_EXIT.value):
        return Context.IRQ.value
    if kind in (Kind.SOFTIRQ_ENTRY.value, Kind.SOFTIRQ_EXIT.value):
        return Context.SOFTIRQ.value
    return Context.TIMER.value


@compiled
def _close_piece(cpus: Cpus, row: Record) -> None:
    """Ends the innermost context's stretch on this CPU."""
    depth = cpus.depth[row.cpu]
    if depth:
        level, piece = cpus.levels[row.cpu, depth], new_row(cpus.interrupts)
        piece.start, piece.end, piece.cpu = cpus.since[row.cpu], row.time, row.cpu
        piece.context, piece.number, piece.network = level.context, level.number, level.network
    cpus.since[row.cpu] = row.time


@compiled
def _enter(level: Record, context: int, number: int) -> None:
    level.context, level.number, level.sender = context, max(number, -1), NULL
    level.cause, level.packet = Cause.INTERRUPT.value, 0
    if context == Context.TIMER or (context == Context.SOFTIRQ and number in (_TIMER, _HRTIMER)):
        level.cause = Cause.TIMER.value
    elif context == Context.SOFTIRQ and number in (_NET_TX, _NET_RX):
        level.cause = Cause.NETWORK.value
    elif context == Context.SOFTIRQ and number in (_BLOCK, _IRQ_POLL):
        level.cause = Cause.DISK.value
    level.network = level.cause == Cause.NETWORK


@compiled
def _explain_wakeup(row: Record, level: Record, depth: int, owner: int) -> None:
    cause, waker, sent = Cause.THREAD.value, owner, row.time
    unseen_irq = row.flags & IN_HARD_IRQ and (depth == 0 or level.context == Context.SOFTIRQ)
    if depth and not unseen_irq:
        cause, waker = level.cause, NULL
        if cause == Cause.NETWORK and level.sender >= 0:
            waker, sent = level.sender, level.sent
    elif row.flags & (IN_HARD_IRQ | IN_SOFT_IRQ) or owner == IDLE:
        cause, waker = Cause.INTERRUPT.value, NULL
    elif owner == NULL:
        cause = Cause.NONE.value
    row.slot[CAUSE], row.slot[WAKER], row.slot[SENT] = cause, waker, sent


@compiled
def track_interrupts(cpus: Cpus, row: Record, kind: int, owner: int) -> int:
    """Gives the sender of the packet that the CPU is taking in, or NULL.

    Also fills in the cause of a wake-up, and flags an event that lies in an interrupt.
    """
    cpu, flights = max(row.cpu, 0), cpus.flights
    if kind == Kind.SWITCH or row.flags & ev.AFTER_GAP:
        cpus.depth[cpu] = 0
    depth = cpus.depth[cpu]
    level = cpus.levels[cpu, depth]
    if kind in _ENTRIES and row.cpu >= 0:
        context = _context_of(kind)
        # Interrupts of one kind do not nest, so the last one's exit was not recorded.
        if depth == 0 or (level.context != context and depth < _DEPTH - 1):
            _close_piece(cpus, row)
            depth += 1
        cpus.depth[cpu], cpus.since[cpu] = depth, row.time
        _enter(cpus.levels[cpu, depth], context, row.slot[ev.NUMBER])
    elif kind in _EXITS and row.cpu >= 0:
        while depth and cpus.levels[cpu, depth].context != _context_of(kind):
            depth -= 1
        if depth:
            _close_piece(cpus, row)
            cpus.depth[cpu] = depth - 1
    elif kind in WAKE_EVENTS:
        _explain_wakeup(row, level, depth, owner)
    elif kind == Kind.PACKET_OUT:
        # A reply that the TCP stack sends by itself (an ACK) goes back to the packet's sender.
        sender = level.sender if depth else max(owner, NULL)
        flight = flights[first_slot(row.slot[ev.ADDRESS], len(flights))]
        flight.address, flight.sender = row.slot[ev.ADDRESS], sender
        flight.sent, level.packet = level.sent if depth else row.time, 0
        packet = new_row(cpus.packets)
        packet.time, packet.thread, packet.size = row.time, sender, max(row.slot[ev.SIZE], 0)
    elif kind == Kind.PACKET_IN and depth and level.packet != row.slot[ev.ADDRESS]:
        # A bridge takes a packet in twice: on its port, and on itself (br_pass_frame_up of br_input.c).
        level.packet = row.slot[ev.ADDRESS]
        flight = flights[first_slot(row.slot[ev.ADDRESS], len(flights))]
        same = flight.address == row.slot[ev.ADDRESS] and row.time - flight.sent < LONGEST_FLIGHT_NS
        level.sender, level.sent = flight.sender if same else NULL, flight.sent
        level.cause, level.network = Cause.NETWORK.value, True
        flight.address = 0
    elif kind == Kind.DISK_DONE and depth:
        level.cause = Cause.DISK.value
    elif kind == Kind.SOFTIRQ_RAISE and depth and row.slot[ev.NUMBER] == _NET_RX:
        level.network |= level.context == Context.IRQ
    elif kind in CALL_EVENTS:
        depth = cpus.depth[cpu] = 0
    if depth:
        row.flags |= IN_SOFT_IRQ
    return level.sender if depth else NULL
