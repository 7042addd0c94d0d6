"""Writes perf's text. Times are microseconds, and frames are `function@file`, innermost first."""

import zlib

PROGRAM, LIBC = "/srv/shop", "/usr/lib/x86_64-linux-gnu/libc.so.6"


class Script:
    def __init__(self):
        self._lines = []

    def event(self, time, tid, name, payload, frames=(), cpu=0):
        head = f"{'shop' if tid else 'swapper'} {10 if tid else 0}/{tid} [{cpu:03}] {1 + time / 1e6:.9f}:"
        chain = "".join(f"\t{_frame(frame)}\n" for frame in frames)
        self._lines.append((time, f"{head} {name}: {payload}\n" + (f"{chain}\n" if frames else "")))

    def switch(self, time, previous, following, *frames, state="S", cpu=0):
        names = ["shop" if tid else "swapper" for tid in (previous, following)]
        payload = (
            f"prev_comm={names[0]} prev_pid={previous} prev_prio=120 "
            f"prev_state={state if previous else 'R'} ==> next_comm={names[1]} "
            f"next_pid={following} next_prio=120"
        )
        self.event(time, previous, "sched:sched_switch", payload, frames, cpu)

    def wake(self, time, waker, woken, *frames, cpu=0):
        self.event(
            time, waker, "sched:sched_waking", f"comm=shop pid={woken} prio=120 target_cpu=000", frames, cpu
        )

    def sample(self, time, tid, *frames, cpu=0):
        self.event(time, tid, "1000000 cpu-clock", "", frames, cpu)

    def write(self, file):
        file.write_text("".join(line for _, line in sorted(self._lines, key=lambda line: line[0])))
        return file


def _frame(frame):
    name, _, path = frame.partition("@")
    return f"{zlib.crc32(frame.encode()):x} {name}+0x10 ({path or PROGRAM})"


def names(stacks, call_site):
    return [frame.name for frame in stacks.stack(call_site)]
