"""Watches until it is cancelled: looks at the triggers twice a second, and decides when to dump the ring."""

import contextlib
import shutil
import time
from typing import TYPE_CHECKING

from bperf_gui.recording.tracers.perf import Perf
from bperf_gui.support.errors import BperfError, Cancelled
from bperf_gui.support.progress import Progress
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
from bperf_gui.watching.timing import Timing
from bperf_gui.watching.triggers import Alarm

if TYPE_CHECKING:
    from bperf_gui.watching.glances import Glancer

_BETWEEN_LOOKS_S = 0.5
# A dump, and its copy while that is rewritten.
_COPIES_ON_DISK = 2


class Watcher:
    def __init__(self, plan: WatchPlan, listener: Listener) -> None:
        """Raises BperfError for a probe that cannot be used."""
        self._plan, self._listener = plan, listener
        self._probe = (
            Probe(plan.probe, plan.probe_interval, listener.warned, listener.probed) if plan.probe else None
        )
        self._timing = Timing(plan)
        self._dumps = 0

    def ask(self, reason: str) -> None:
        """For a snapshot, even in a pause. Any thread or signal handler may call it."""
        self._timing.asked = Alarm("asked", reason, time.monotonic())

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
        plan, listener, timing = self._plan, self._listener, self._timing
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
                if first := timing.heed(now, list(filter(None, alarms)), finisher.has_room()):
                    listener.triggered(first)
                if timing.trouble:
                    filled = filling.share_since(timing.trouble.first.since)
                    if timing.gives_up(now, filled):
                        listener.warned("no snapshot is taken: the ring was overwritten within the pause")
                    elif is_last or timing.is_due(now, filled):
                        self._dump(store, target, ring, finisher)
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

    def _dump(self, store: Store, target: Target, ring: Ring, finisher: Finisher) -> None:
        now, trouble = time.monotonic(), self._timing.trouble
        assert trouble
        if lack := _lack_of_room(store, target, ring):
            self._listener.warned(f"no snapshot is taken: {lack}")
        else:
            self._dumps += 1
            file, seconds = store.scratch / f"dump-{self._dumps}", self._timing.seconds_to_keep(now)
            ring.dump(file)
            date = trouble.date.isoformat(timespec="seconds")
            finisher.add(
                Dump(file, trouble.first, date, now, seconds, ring.mib, target.name, target.containers())
            )
        self._timing.pause(time.monotonic())


def _lack_of_room(store: Store, target: Target, ring: Ring) -> str:
    """perf would end on a full disk, and the service might too."""
    needed = ring.bytes_each * target.cpus
    if (free := shutil.disk_usage(store.scratch).free) < _COPIES_ON_DISK * needed:
        return f"it may need {size(_COPIES_ON_DISK * needed)}, and {store.path} has {size(free)}"
    if target.host and (there := target.free_bytes()) is not None and there < needed:
        return f"it may need {size(needed)}, and TMPDIR on {target.name} has {size(there)}"
    return ""


def _is_cancelled(progress: Progress) -> bool:
    try:
        progress.check()
    except Cancelled:
        return True
    return False
