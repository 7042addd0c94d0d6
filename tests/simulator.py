"""A small machine that runs threads written as generators, and records them. Times are microseconds."""

import heapq
import itertools
from collections import deque

import bperf_gui
from tests.builder import FUTEX_WAIT, FUTEX_WAKE, NET_RX, RUNNABLE, Recording

MS = 1000
SERVER = 100
_SLICE = 3 * MS
_TICK = 0.002  # between two events, so that their order is plain


class Machine:
    def __init__(self, cpus):
        self.recording = Recording()
        self._now = self._stamped = 0.0
        self._agenda, self._order = [], itertools.count()
        self._idle, self._runnable = list(range(cpus)), deque()
        self._tids = itertools.count(SERVER)

    @property
    def now(self):
        self._stamped = max(self._now, self._stamped + _TICK)
        return self._stamped

    def later(self, delay, action):
        heapq.heappush(self._agenda, (self._now + delay, next(self._order), action))

    def start(self, body, name="server", pid=SERVER):
        """`body` takes the thread, and yields from its methods."""
        thread = Thread(self, next(self._tids))
        thread.steps = body(thread)
        self.recording.thread(thread.tid, name, pid)
        self.make_runnable(thread)
        return thread

    def run(self, until=float("inf")):
        while self._agenda and self._now < until:
            self._now, _, action = heapq.heappop(self._agenda)
            action()
        return self.recording

    def make_runnable(self, thread):
        self._runnable.append(thread)
        self.later(1, self._dispatch)

    def _dispatch(self):
        while self._idle and self._runnable:
            thread = self._runnable.popleft()
            thread.cpu = self._idle.pop(0)
            self.recording.switch(self.now, thread.cpu, thread.tid)
            self._resume(thread)

    def _resume(self, thread):
        if self._runnable and thread.ran >= _SLICE:
            self._vacate(thread, leaving=RUNNABLE)
            self._runnable.append(thread)
        elif (step := next(thread.steps, None)) is None:
            self._vacate(thread)
        else:
            thread.ran += step
            self.later(step, lambda: self._resume(thread))

    def _vacate(self, thread, **how):
        self.recording.switch(self.now, thread.cpu, 0, **how)
        self._idle.append(thread.cpu)
        thread.ran = 0
        self.later(0, self._dispatch)


class Thread:
    """Its methods yield a time to stay on the CPU, or None to leave it until someone wakes it."""

    def __init__(self, machine, tid):
        self.machine, self.tid, self.log = machine, tid, machine.recording
        self.cpu, self.ran, self.steps, self.asleep = None, 0, None, False

    @property
    def here(self):
        return self.machine.now, self.cpu

    def compute(self, time):
        while time > 0:
            yield min(time, _SLICE)
            time -= _SLICE

    def call(self, name, result=0, **arguments):
        self.log.enter(*self.here, name, **arguments)
        yield 2
        self.log.leave(*self.here, name, result)

    def sleep(self, time):
        yield from self.wait("clock_nanosleep", time, self.log.timer_wakes)

    def receive(self, fd, size, after):
        """From another machine."""
        yield from self.wait(
            "recvfrom", after, lambda *place: self.log.softirq_wakes(*place, NET_RX), size, fd=fd
        )

    def wait(self, name, time, wake, result=0, **arguments):
        def ring():
            wake(self.machine.now, 0, self.tid)
            self.machine.make_runnable(self)

        self.log.enter(*self.here, name, **arguments)
        self.machine.later(time, ring)
        yield None
        self.log.leave(*self.here, name, result)

    def send(self, fd, size):
        yield from self.call("sendto", size, fd=fd, buff=1, len=size)

    def malloc(self, address, size):
        self.log.malloc(*self.here, address, size)

    def free(self, address):
        self.log.free(*self.here, address)


class Lock:
    """A mutex, or with more lanes a semaphore. It is fair."""

    def __init__(self, address, lanes=1):
        self.address, self._free, self._waiting = address, lanes, deque()
        self._expected = 2 if lanes == 1 else 0

    def hold(self, thread, work):
        if self._free:
            self._free -= 1
        else:
            thread.log.enter(*thread.here, "futex", uaddr=self.address, op=FUTEX_WAIT, val=self._expected)
            self._waiting.append(thread)
            yield None
            thread.log.leave(*thread.here, "futex")
        yield from work
        if not self._waiting:
            self._free += 1
            return
        following = self._waiting.popleft()
        thread.log.enter(*thread.here, "futex", uaddr=self.address, op=FUTEX_WAKE, val=1)
        thread.log.wake(*thread.here, following.tid)
        thread.machine.make_runnable(following)
        thread.log.leave(*thread.here, "futex", 1)


def serve(machine, load, rounds, handle, workers=None, think=200):
    """Clients on another machine each ask `rounds` times. `handle(thread, fd, number)` is a generator."""
    backlog, idle, numbers = deque(), deque(), itertools.count()

    def arrive(left):
        backlog.append(left)
        if idle:
            worker = idle.popleft()
            machine.recording.softirq_wakes(machine.now, 0, worker.tid, NET_RX)
            machine.make_runnable(worker)

    def work(thread):
        fd = thread.tid
        while True:
            thread.log.enter(*thread.here, "accept", fd=3)
            while not backlog:
                idle.append(thread)
                yield None
            left = backlog.popleft() - 1
            thread.log.leave(*thread.here, "accept", fd)
            yield from handle(thread, fd, next(numbers))
            yield from thread.call("close", fd=fd)
            if left:
                machine.later(think, lambda left=left: arrive(left))

    for _ in range(workers or load):
        machine.start(work)
    for client in range(load):
        machine.later(MS + 50 * client, lambda: arrive(rounds))


def analysed(folder, program, loads=(1, 2, 4, 8), rounds=6, cpus=16, **serving):
    """The analysis of a study. `program(machine)` sets up one level, and returns its `handle`."""
    for load in loads:
        machine = Machine(cpus)
        serve(machine, load, rounds, program(machine), **serving)
        machine.run().write(folder / f"load-{load}")
    return bperf_gui.analyze(folder, cache=False)


def indicator(analysis, name):
    return next(one for one in analysis.to_dict()["indicators"] if one["id"] == name)


def detected(analysis):
    return [name for name, verdict in analysis.verdicts.items() if verdict == "detected"]
