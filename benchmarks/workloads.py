"""The programs of the built traces: a busy web server, and the shapes that tempt a quadratic."""

from collections.abc import Callable
from pathlib import Path

from ctf_writer import Event, Field, Phase, write_trace

PROCESS = "server"
_PID = 1000
_NET_RX, _FUTEX_WAIT = 3, 128


def _call(name: str, result: int = 0, *inside: Event, **arguments: Field) -> list[Event]:
    return [(f"syscall_entry_{name}", arguments), *inside, (f"syscall_exit_{name}", {"ret": result})]


def _switch(previous: Field, following: Field) -> Event:
    before = {"prev_comm": PROCESS, "prev_tid": previous, "prev_prio": 20, "prev_state": 1}
    return "sched_switch", {**before, "next_comm": PROCESS, "next_tid": following, "next_prio": 20}


def _waking(tid: Field) -> Event:
    return "sched_waking", {"comm": PROCESS, "tid": tid, "prio": 20, "target_cpu": 0}


def _packet(*then: Event) -> list[Event]:
    received: Event = "net_if_receive_skb", {"skbaddr": 0x8800, "len": 1448, "name": "lo"}
    return [("irq_softirq_entry", {"vec": _NET_RX}), received, *then, ("irq_softirq_exit", {"vec": _NET_RX})]


def _request(tid: Field, work: list[Event]) -> list[Event]:
    return [
        *_packet(_waking(tid)),
        _switch(0, tid),
        *_call("accept4", 5, fd=3),
        *work,
        *_call("close", fd=5),
        _switch(tid, 0),
    ]


def _page() -> list[Event]:
    """What a web server does to send a file."""
    queued: Event = "net_dev_queue", {"skbaddr": 0x8800, "len": 1448, "name": "lo"}
    sending = [queued, ("irq_softirq_raise", {"vec": _NET_RX}), *_packet()] * 5
    return [
        *_call("recvfrom", 90, fd=5, size=1024),
        *_call("openat", 6, dfd=-100, filename="page.html"),
        *[event for _ in range(10) for event in _call("epoll_ctl", epfd=4, op=1, fd=5)],
        *_call("writev", 240, *sending, fd=5, vlen=1),
        *_call("sendfile64", 20_000, *sending, out_fd=5, in_fd=6),
        *_call("close", fd=6),
    ]


def web_server(folder: Path, requests: int) -> Path:
    """92 events for each request, on two CPUs."""
    return write_trace(folder, [[Phase(requests // 2, _request(_PID + cpu, _page()))] for cpu in range(2)])


def _threads(folder: Path, count: int) -> Path:
    return write_trace(folder, [[Phase(10 * count, _request(lambda n: _PID + n % count, []))]])


def _cpus(folder: Path, count: int) -> Path:
    return write_trace(folder, [[Phase(500, _request(_PID + cpu, []))] for cpu in range(count)])


def _chain(folder: Path, depth: int) -> Path:
    """Each thread takes a request and waits for the next; then they wake each other in reverse."""
    wait = _call("futex", uaddr=lambda n: 0x4000 + 64 * n, op=_FUTEX_WAIT, val=2)
    down = [*_call("accept4", 5, fd=3), wait[0], _switch(lambda n: _PID + n, lambda n: _PID + n + 1)]

    def last(n):
        return _PID + depth - n

    up = [
        _waking(lambda n: last(n + 1)),
        _switch(last, lambda n: last(n + 1)),
        wait[1],
        *_call("close", fd=5),
    ]
    return write_trace(folder, [[Phase(1, [_switch(0, _PID)]), Phase(depth, down), Phase(depth, up)]])


def _allocations(folder: Path, count: int) -> Path:
    kept: list[Event] = [
        ("lttng_ust_libc:malloc", {"size": 32, "ptr": lambda n, at=at: 0x10000 + 32 * (100 * n + at)})
        for at in range(100)
    ]
    return write_trace(folder, [[Phase(count // 100, _request(_PID, kept))]])


def _requests(folder: Path, count: int) -> Path:
    return write_trace(folder, [[Phase(count // 2, _request(_PID + cpu, []))] for cpu in range(2)])


SHAPES: dict[str, tuple[Callable[[Path, int], Path], int]] = {
    "threads": (_threads, 10_000),
    "CPUs": (_cpus, 256),
    "locks in a chain": (_chain, 10_000),
    "live allocations": (_allocations, 1_000_000),
    "requests": (_requests, 1_000_000),
}
