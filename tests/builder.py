"""Writes small LTTng traces whose answers are known by construction. Times are microseconds."""

import struct
import uuid
from collections import defaultdict

import bperf_gui

EPOCH_S = 1_700_000_000
RUNNABLE, SLEEPING, UNINTERRUPTIBLE, DEAD = 0, 1, 2, 16
FUTEX_WAIT, FUTEX_WAKE = 128, 129
NET_RX, BLOCK = 3, 4

_LAYOUT = """/* CTF 1.8 */
typealias integer {{ size = 8; align = 8; signed = false; }} := u8;
typealias integer {{ size = 32; align = 8; signed = false; }} := u32;
typealias integer {{ size = 64; align = 8; signed = false; }} := u64;
typealias integer {{ size = 64; align = 8; signed = true; }} := i64;
trace {{ major = 1; minor = 8; uuid = "{uuid}"; byte_order = le;
  packet.header := struct {{ u32 magic; u8 uuid[16]; u32 stream_id; }}; }};
env {{ domain = "{domain}"; tracer_name = "{tracer}"; }};
clock {{ name = "monotonic"; freq = 1000000000; offset_s = {epoch}; }};
typealias integer {{ size = 64; align = 8; signed = false; map = clock.monotonic.value; }} := time;
stream {{ id = 0; event.header := struct {{ u32 id; time timestamp; }};
  packet.context := struct {{ time timestamp_begin; time timestamp_end; u64 content_size; u64 packet_size;
    u64 events_discarded; u32 cpu_id; }}; }};
"""
_CONTEXT_FIELDS = ("vtid", "vpid")
_SEEN_CALLS = ("futex", "accept", "connect", "sendto", "close")


def ns(microseconds):
    """On the trace's clock."""
    return EPOCH_S * 10**9 + round(microseconds * 1000)


def us(nanoseconds):
    return (int(nanoseconds) - ns(0)) / 1000


def steps(path):
    """A critical path's frame as (tid, state, start, end)."""
    joined = []
    for tid, state, start, end in path[["tid", "state", "start_ns", "end_ns"]].astype(object).values:
        goes_on = joined and joined[-1][:2] == (tid, state)
        joined.append((tid, state, joined.pop()[2] if goes_on else us(start), us(end)))
    return joined


class Recording:
    """Each method adds what the kernel logs for one happening."""

    def __init__(self):
        self._events = {"kernel": defaultdict(list), "ust": defaultdict(list)}
        self._losses = {"kernel": defaultdict(list), "ust": defaultdict(list)}
        self.names = {0: "swapper"}
        self._current = defaultdict(int)

    def event(self, time, cpu, name, /, **fields):
        part = "ust" if ":" in name else "kernel"
        self._events[part][cpu].append((round(time * 1000), name, fields))

    def thread(self, tid, name, pid=None):
        """One that is there before the trace begins."""
        self.names[tid] = name
        self.event(0, 0, "lttng_statedump_process_state", tid=tid, pid=pid or tid, name=name)

    def switch(self, time, cpu, following, leaving=SLEEPING):
        previous, self._current[cpu] = self._current[cpu], following
        self.event(
            time,
            cpu,
            "sched_switch",
            prev_comm=self.names[previous],
            prev_tid=previous,
            prev_state=leaving if previous else RUNNABLE,
            next_comm=self.names[following],
            next_tid=following,
        )

    def wake(self, time, cpu, tid):
        self.event(time, cpu, "sched_waking", comm=self.names[tid], tid=tid)

    def timer_wakes(self, time, cpu, tid):
        self.event(time, cpu, "timer_hrtimer_expire_entry")
        self.wake(time, cpu, tid)
        self.event(time, cpu, "timer_hrtimer_expire_exit")

    def softirq_wakes(self, time, cpu, tid, vector, packet=None):
        self.event(time, cpu, "irq_softirq_entry", vec=vector)
        if packet:
            self.event(time, cpu, "net_if_receive_skb", skbaddr=packet, len=100)
        self.wake(time, cpu, tid)
        self.event(time, cpu, "irq_softirq_exit", vec=vector)

    def fork(self, time, cpu, child, pid=None, name=None):
        parent = self._current[cpu]
        self.names[child] = name or self.names[parent]
        fields = {"parent_tid": parent, "child_comm": self.names[child], "child_tid": child}
        self.event(time, cpu, "sched_process_fork", **fields, child_pid=pid or child)

    def exit(self, time, cpu, following=0):
        tid = self._current[cpu]
        self.event(time, cpu, "sched_process_exit", comm=self.names[tid], tid=tid)
        self.switch(time, cpu, following, DEAD)

    def enter(self, time, cpu, call, **arguments):
        self.event(time, cpu, f"syscall_entry_{call}", **arguments)

    def leave(self, time, cpu, call, result=0):
        self.event(time, cpu, f"syscall_exit_{call}", ret=result)

    def call(self, time, cpu, call, result=0, took=0, **arguments):
        self.enter(time, cpu, call, **arguments)
        self.leave(time + took, cpu, call, result)

    def malloc(self, time, cpu, address, size, **context):
        self.event(time, cpu, "lttng_ust_libc:malloc", **context, size=size, ptr=address)

    def free(self, time, cpu, address, **context):
        self.event(time, cpu, "lttng_ust_libc:free", **context, ptr=address)

    def lose(self, start, end, cpu, count, part="kernel"):
        """What was added for that CPU between the two times is dropped."""
        self._losses[part][cpu].append((round(start * 1000), round(end * 1000), count))

    def write(self, folder):
        last = max(time for part in self._events.values() for events in part.values() for time, *_ in events)
        for part, by_cpu in self._events.items():
            if by_cpu:
                _write_part(folder / part, part, by_cpu, self._losses[part], last)
        return folder

    def open(self, folder, **options):
        return bperf_gui.open_trace(self.write(folder), cache=False, **options)


def _write_part(folder, part, by_cpu, losses, last):
    folder.mkdir(parents=True)
    identity = uuid.uuid5(uuid.NAMESPACE_URL, str(folder))
    kinds = {}
    if part != "kernel":  # LTTng writes a file for each CPU, even one on which the program never ran.
        by_cpu = {cpu: by_cpu.get(cpu, []) for cpu in range(max(by_cpu) + 1)}
    for cpu, events in by_cpu.items():
        events = sorted(events, key=lambda event: event[0])
        packets, begin, discarded = [], 0, 0
        for start, end, count in [*sorted(losses[cpu]), (last, None, 0)]:
            inside = [event for event in events if event[0] <= start]
            packets.append((begin, start, discarded, inside))
            if end is not None:
                begin, discarded = end, discarded + count
                packets.append((start, end, discarded, []))
                events = [event for event in events if event[0] >= end]
        with (folder / f"channel_{cpu}").open("wb") as stream:
            for begin, end, discarded, inside in packets:
                body = b"".join(_encoded(event, kinds) for event in inside)
                bits = 8 * (68 + len(body))
                head = (0xC1FC1FC1, identity.bytes, 0, begin, end, bits, bits, discarded, cpu)
                stream.write(struct.pack("<I16sIQQQQQI", *head) + body)
    # LTTng declares every call that it was asked for, whether or not one is made.
    if any(name.startswith("syscall_") for name, _ in kinds):
        for call in _SEEN_CALLS:
            kinds.setdefault((f"syscall_exit_{call}", (("ret", "i64"),)), len(kinds))
    tracer = "lttng-modules" if part == "kernel" else "lttng-ust"
    layout = _LAYOUT.format(uuid=identity, domain=part, tracer=tracer, epoch=EPOCH_S)
    (folder / "metadata").write_text(layout + "".join(_declared(*kind, id) for kind, id in kinds.items()))


def _encoded(event, kinds):
    time, name, fields = event
    shape = tuple((field, "string" if isinstance(value, str) else "i64") for field, value in fields.items())
    values = (
        value.encode() + b"\0" if isinstance(value, str) else struct.pack("<q", value)
        for value in fields.values()
    )
    return struct.pack("<IQ", kinds.setdefault((name, shape), len(kinds)), time) + b"".join(values)


def _declared(name, shape, number):
    context, payload = (
        " ".join(f"{kind} _{field};" for field, kind in shape if (field in _CONTEXT_FIELDS) == is_context)
        for is_context in (True, False)
    )
    scopes = f"context := struct {{ {context} }}; fields := struct {{ {payload} }};"
    return f'event {{ name = "{name}"; id = {number}; stream_id = 0; {scopes} }};\n'
