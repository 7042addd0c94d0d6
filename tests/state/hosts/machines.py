"""Writes `perf script` text of a proxy on one machine and a store on another. Times are true microseconds."""

import random

FRONT, BACK, CLIENT = "192.0.2.1", "192.0.2.2", "198.51.100.7"
SLEEP, RECEIVE, SEND = 35, 45, 44
WORK_US = 3000


class Machine:
    def __init__(self, name, program, offset_s=0, drift=0.0):
        self.name, self.program, self.offset_s, self.drift = name, program, offset_s, drift
        self.lines = []

    def clock(self, time):
        """In nanoseconds."""
        return round((1000 + self.offset_s) * 10**9) + round(time * 1000 * (1 + self.drift))

    def event(self, time, text, idle=False):
        who = "swapper 0/0" if idle else f"{self.program} 100/100"
        seconds, rest = divmod(self.clock(time), 10**9)
        self.lines.append((time, f"{who} [000] {seconds}.{rest:09}: {text}"))

    def enter(self, time, call, fd):
        self.event(time, f"raw_syscalls:sys_enter: NR {call} ({fd:x}, 0, 0, 0, 0, 0)")

    def leave(self, time, call, result):
        self.event(time, f"raw_syscalls:sys_exit: NR {call} = {result}")

    def switch(self, time, to_idle):
        own, idle = (self.program, 100), ("swapper/0", 0)
        (old, old_id), (new, new_id) = (own, idle) if to_idle else (idle, own)
        self.event(
            time,
            f"sched:sched_switch: prev_comm={old} prev_pid={old_id} prev_prio=120 "
            f"prev_state={'S' if to_idle else 'R'} ==> next_comm={new} next_pid={new_id} next_prio=120",
            idle=not to_idle,
        )

    def wake(self, time):
        self.event(time, f"sched:sched_waking: comm={self.program} pid=100 prio=120 target_cpu=000", True)

    def receive(self, since, arrival, fd, local, peer, size):
        """Blocks from `since` until the data arrives. Gives the time at which the call returns."""
        self.enter(since, RECEIVE, fd)
        self.switch(since + 1, to_idle=True)
        self.event(arrival - 1, "irq:softirq_entry: vec=3 [action=NET_RX]", True)
        ends = "src={}:{} dest={}:{}".format(*local, *peer)
        self.event(arrival, f"tcp:tcp_probe: family=AF_INET {ends} mark=0 data_len={size} snd_nxt=0x1", True)
        self.wake(arrival + 1)
        self.event(arrival + 2, "irq:softirq_exit: vec=3 [action=NET_RX]", True)
        self.switch(arrival + 3, to_idle=False)
        ends = f"sport={local[1]} dport={peer[1]} saddrv6=::ffff:{local[0]} daddrv6=::ffff:{peer[0]}"
        self.event(arrival + 4, f"tcp:tcp_rcv_space_adjust: family=AF_INET {ends} sock_cookie=1")
        self.leave(arrival + 5, RECEIVE, size)
        return arrival + 5

    def send(self, time, fd, size):
        self.enter(time, SEND, fd)
        self.leave(time + 5, SEND, size)
        return time + 6

    def sleep(self, time, length):
        self.enter(time, SLEEP, 0)
        self.switch(time + 1, to_idle=True)
        self.wake(time + length - 2)
        self.switch(time + length - 1, to_idle=False)
        self.leave(time + length, SLEEP, 0)
        return time + length

    def write(self, file, since=0, until=float("inf")):
        file.parent.mkdir(parents=True, exist_ok=True)
        header = f"# ========\n# hostname : {self.name}\n# ========\n" if self.name else ""
        lines = (line for time, line in sorted(self.lines, key=lambda one: one[0]) if since <= time < until)
        file.write_text(header + "".join(f"{line}\n" for line in lines))


def two_tiers(requests=40, gap_us=20_000, called=BACK, names=("front", "back"), seed=1, **clock_of_back):
    """Both connections are older than the traces; all messages are alike. The wire takes 100 to 140 µs."""
    dice = random.Random(seed)
    front, back = Machine(names[0], "proxy"), Machine(names[1], "store", **clock_of_back)
    front_free = back_free = 0
    for _ in range(requests):
        arrival = front_free + gap_us * dice.uniform(0.5, 1.5)
        asked = front.receive(front_free, arrival, 3, (FRONT, 80), (CLIENT, 50_000), 90) + 50
        waiting = front.send(asked, 4, 60)
        read = back.receive(back_free, asked + dice.uniform(100, 140), 5, (BACK, 5432), (FRONT, 40_000), 60)
        answered = back.sleep(read + 10, WORK_US) + 10
        back_free = back.send(answered, 5, 200)
        got = front.receive(
            waiting, answered + dice.uniform(100, 140), 4, (FRONT, 40_000), (called, 5432), 200
        )
        front_free = front.send(got + 50, 3, 300)
    return front, back


def level(folder, front, back, **part_of_back):
    front.write(folder / "front.txt")
    back.write(folder / "back.txt", **part_of_back)
    return folder
