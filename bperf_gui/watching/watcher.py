"""Watches until it is cancelled: looks at the triggers twice a second, and decides when to dump the ring."""

import contextlib
import datetime
import shutil
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from bperf_gui.recording.perf import Perf
from bperf_gui.support.errors import BperfError, Cancelled
from bperf_gui.support.progress import Progress
from bperf_gui.support.thresholds import watching as limits
from bperf_gui.support.units import size
from bperf_gui.watching.filling import Filling
from bperf_gui.watching.finishing import Finisher, finishing
from bperf_gui.watching.listener import Listener
from bperf_gui.watching.plan import WatchPlan
from bperf_gui.watching.pressure import Pressure
from bperf_gui.watching.probe import Probe
from bperf_gui.watching.ring import Ring, usual_ring_mib
from bperf_gui.watching.saving import Dump
from bperf_gui.watching.store import Store, claimed_store
from bperf_gui.watching.target import Target, reached_target
from bperf_gui.watching.triggers import Alarm

if TYPE_CHECKING:
    from bperf_gui.watching.glances import Glancer

_BETWEEN_LOOKS_S = 0.5
# A dump, and its copy while that is rewritten.
_COPIES_ON_DISK = 2


@dataclass
class _Trouble:
    """From a trigger to its dump."""

    first: Alarm
    seen: float
    """When a trigger last held."""
    deadline: float
    date: datetime.datetime = field(default_factory=lambda: datetime.datetime.now().astimezone())


class Watcher:
    def __init__(self, plan: WatchPlan, listener: Listener) -> None:
        """Raises BperfError for a probe that cannot be used."""
        self._plan, self._listener = plan, listener
        self._probe = (
            Probe(plan.probe, plan.probe_interval, listener.warned, listener.probed) if plan.probe else None
        )
        self._asked: Alarm | None = None
        self._trouble: _Trouble | None = None
        self._paused_until = 0.0
        self._served: set[str] = set()
        """Triggers that have had their snapshot, and have not been calm since."""
        self._dumps = 0

    def ask(self, reason: str) -> None:
        """For a snapshot, even in a pause. Any thread or signal handler may call it."""
        self._asked = Alarm("asked", reason, time.monotonic())

    def run(self, progress: Progress) -> None:
        """Returns when it is cancelled, with what had triggered saved. It leaves nothing else behind."""
        plan, listener, warnings = self._plan, self._listener, list[str]()
        if not plan.host and not (found := Perf.diagnose()).works:
            remedy = found.remedy.replace("bperf record", "bperf watch")
            raise BperfError(f"watching needs perf, but {found.detail}; {remedy}")
        try:
            with contextlib.ExitStack() as held, contextlib.suppress(Cancelled):
                store = held.enter_context(claimed_store(plan.output.absolute(), plan.keep, plan.keep_mib))
                target = held.enter_context(reached_target(plan.host, store.scratch, warnings, progress))
                try:
                    self._watch(store, target, held.enter_context(finishing(plan, store, listener)), progress)
                except BperfError as error:
                    raise BperfError(f"{plan.host.name}: {error}") if plan.host else error from None
        except OSError as error:
            raise BperfError(f"{error.filename or plan.output}: {error.strerror}") from None
        finally:
            for warning in warnings:
                listener.warned(warning)

    def _watch(self, store: Store, target: Target, finisher: Finisher, progress: Progress) -> None:
        plan, listener = self._plan, self._listener
        pressure = Pressure(plan, target, listener.warned)
        ring = Ring(target, plan.recording(), usual_ring_mib(target, plan.buffer_mib), 0, progress)
        filling = Filling(ring.bytes_each, target.cpus)
        with contextlib.ExitStack() as held:
            glancer = self._glancer(store, target, held, progress)
            if self._probe:
                held.enter_context(self._probe.running())
            known = {"probe": self._probe, "latency": glancer, "pressure": pressure.is_trigger}
            triggers = [name for name, is_on in known.items() if is_on]
            listener.started(
                f"Watching {target.name}, with a ring of {ring.mib} MiB for each CPU. "
                f"Triggers: {', '.join(triggers) or 'none'}."
            )
            while True:
                is_last = _is_cancelled(progress)
                status, stat, *texts = target.read([ring.status_file, target.proc / "stat", *pressure.files])
                now = time.monotonic()
                ring.require_running(status)
                filling.note(now, stat)
                if latest := finisher.latest:
                    finisher.latest = None
                    filling.learn(latest[0].taken, latest[1].reach_s, latest[1].fullest)
                # The analysis waits for a CPU at its low priority, and the kernel counts that as pressure.
                if finisher.is_computing and not plan.host:
                    pressure.look_away()
                alarms = [self._probe.alarm() if self._probe else None, pressure.alarm(now, texts)]
                alarms.append(glancer.alarm if glancer else None)
                self._heed(now, list(filter(None, alarms)), finisher.has_room())
                if (trouble := self._trouble) and (is_last or self._is_due(trouble, now, filling)):
                    self._dump(trouble, store, target, ring, finisher)
                    pressure.look_away()
                if is_last:
                    return
                if glancer:
                    glancer.glance_if_due()
                time.sleep(min(_BETWEEN_LOOKS_S, plan.probe_interval))

    def _glancer(
        self, store: Store, target: Target, held: contextlib.ExitStack, progress: Progress
    ) -> "Glancer | None":
        if not self._listener.wants_glances:
            return None
        from bperf_gui.watching.glances import glancing  # Late, as it imports the analysis.

        folder = store.scratch / "glances"
        return held.enter_context(glancing(self._plan, target, folder, self._listener.glanced, progress))

    def _heed(self, now: float, alarms: list[Alarm], has_room: bool) -> None:
        self._served &= {alarm.trigger for alarm in alarms}
        fresh = [alarm for alarm in alarms if alarm.trigger not in self._served]
        first = self._asked or (fresh[0] if fresh and now >= self._paused_until else None)
        if first and has_room and not self._trouble:
            self._trouble = _Trouble(first, now, now + limits.LONGEST_TROUBLE_S + self._plan.after)
            self._listener.triggered(first)
        if not (trouble := self._trouble):
            return
        self._asked = None
        if fresh:
            trouble.seen = now
        if any(alarm.is_stalled and 2 * (now - alarm.since) > limits.LONGEST_TROUBLE_S for alarm in fresh):
            extended = min(now + 2 * _BETWEEN_LOOKS_S, trouble.first.since + limits.LONGEST_STALL_S)
            trouble.deadline = max(trouble.deadline, extended + self._plan.after)

    def _is_due(self, trouble: _Trouble, now: float, filling: Filling) -> bool:
        is_over = now >= trouble.seen + self._plan.after
        return (
            is_over
            or now >= trouble.deadline
            or filling.share_since(trouble.first.since) >= limits.RING_SHARE
        )

    def _dump(self, trouble: _Trouble, store: Store, target: Target, ring: Ring, finisher: Finisher) -> None:
        now, since = time.monotonic(), trouble.first.since
        self._trouble, self._served, self._dumps = None, {"probe", "pressure", "latency"}, self._dumps + 1
        # perf would end on a full disk, and the service might too.
        needed = ring.bytes_each * target.cpus
        here, there = shutil.disk_usage(store.scratch).free, target.free_bytes() if target.host else None
        if here < _COPIES_ON_DISK * needed:
            wanted = size(_COPIES_ON_DISK * needed)
            self._listener.warned(
                f"no snapshot is taken: it may need {wanted}, and {store.path} has {size(here)}"
            )
        elif there is not None and there < needed:
            self._listener.warned(
                f"no snapshot is taken: it may need {size(needed)}, and TMPDIR there has {size(there)}"
            )
        else:
            file = store.scratch / f"dump-{self._dumps}"
            ring.dump(file)
            seconds = now - since + max(self._plan.before, 2 * (trouble.seen - since))
            date = trouble.date.isoformat(timespec="seconds")
            finisher.add(
                Dump(file, trouble.first, date, now, seconds, ring.mib, target.name, target.containers())
            )
        self._paused_until = time.monotonic() + self._plan.pause


def _is_cancelled(progress: Progress) -> bool:
    try:
        progress.check()
    except Cancelled:
        return True
    return False
