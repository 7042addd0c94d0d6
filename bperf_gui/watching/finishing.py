"""All that follows a dump, in a thread of its own: saving, analysis, the hook, and making room."""

import contextlib
import dataclasses
import functools
import math
import shutil
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from bperf_gui.recording.child import kept
from bperf_gui.recording.plan import LARGEST_BUFFER_MIB
from bperf_gui.recording.waiting import wait_until
from bperf_gui.support.errors import BperfError, Cancelled
from bperf_gui.support.progress import Progress
from bperf_gui.support.units import duration
from bperf_gui.watching.listener import Listener
from bperf_gui.watching.plan import SNAPSHOT_MARK, WatchPlan
from bperf_gui.watching.saving import Dump, explain, save
from bperf_gui.watching.steps import run_apart
from bperf_gui.watching.store import Snapshot, Store
from bperf_gui.watching.unrolling import Unrolled

HOOK_PATIENCE_S = 300
_MOST_DUMPS = 2


class Finisher:
    """Made by `finishing`."""

    def __init__(self, plan: WatchPlan, store: Store, listener: Listener, pool: ThreadPoolExecutor) -> None:
        self._plan, self._store, self._listener, self._pool = plan, store, listener, pool
        self._pending: list[Future[None]] = []
        self.progress = Progress()
        """Cancelling it leaves out analyses and hooks. What was dumped is still saved."""
        self.latest: tuple[Dump, Unrolled] | None = None
        self.is_computing = False

    def add(self, dump: Dump) -> None:
        self.is_computing = True
        self._pending.append(self._pool.submit(self._finish, dump))

    def has_room(self) -> bool:
        """Raises what a step did not expect."""
        for done in [future for future in self._pending if future.done()]:
            self._pending.remove(done)
            done.result()
        return len(self._pending) < _MOST_DUMPS

    def _finish(self, dump: Dump) -> None:
        self.is_computing = True
        try:
            snapshot = self._analysed(self._saved(dump))
        except (BperfError, OSError) as error:
            self._listener.warned(f"the snapshot of {dump.date} is not kept: {_cause(error)}")
            return
        finally:
            self.is_computing = False
        try:
            self._store.update(snapshot)
            self._store.prune(snapshot.folder)
        except OSError as error:
            self._listener.warned(_cause(error))
        self._listener.saved(snapshot)
        if self._plan.hook and not self.progress.cancelled:
            try:
                self._run_hook(snapshot)
            except (BperfError, OSError) as error:
                self._listener.warned(_cause(error))
            except Cancelled:
                pass

    def _saved(self, dump: Dump) -> Snapshot:
        draft, plan = self._store.scratch / "draft", dataclasses.replace(self._plan, probe="", hook=())
        try:
            step = functools.partial(save, dump, plan, draft)
            unrolled, warnings = run_apart(step, self._store.scratch, Progress())
            self.latest, alarm = (dump, unrolled), dump.alarm
            warnings += _short_reach(dump, unrolled)
            snapshot = Snapshot(draft, dump.date, alarm.trigger, alarm.reason, round(unrolled.seconds, 3))
            return self._store.add(draft, dataclasses.replace(snapshot, warnings=warnings))
        finally:
            dump.file.unlink(missing_ok=True)
            shutil.rmtree(draft, ignore_errors=True)

    def _analysed(self, snapshot: Snapshot) -> Snapshot:
        if not self._plan.analyse or self.progress.cancelled:
            return snapshot
        try:
            step = functools.partial(explain, snapshot.folder)
            incidents, verdict = run_apart(step, self._store.scratch, self.progress)
        except Cancelled:
            return snapshot
        except (BperfError, OSError) as error:
            failure = f"it was not analysed: {_cause(error)}"
            return dataclasses.replace(snapshot, warnings=[*snapshot.warnings, failure])
        return dataclasses.replace(snapshot, incidents=incidents, verdict=verdict)

    def _run_hook(self, snapshot: Snapshot) -> None:
        """Text from a trace reaches it only through the environment, which no shell evaluates."""
        log, incidents = self._store.scratch / "hook.log", snapshot.incidents
        command = [word.replace(SNAPSHOT_MARK, str(snapshot.folder)) for word in self._plan.hook]
        environment = {
            "BPERF_SNAPSHOT": str(snapshot.folder),
            "BPERF_TRIGGER": snapshot.trigger,
            "BPERF_INCIDENTS": "" if incidents is None else str(len(incidents)),
            "BPERF_SUMMARY": snapshot.headline.replace("\0", ""),
        }
        try:
            with kept("the hook", command, log) as hook:
                hook.start(environment)
                if not wait_until(hook.has_ended, self.progress, HOOK_PATIENCE_S):
                    raise BperfError(f"the hook was stopped after {HOOK_PATIENCE_S} s")
        finally:
            log.unlink(missing_ok=True)


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def _short_reach(dump: Dump, unrolled: Unrolled) -> list[str]:
    """An incident is told from the usual requests around it, so those must be the greater part."""
    needed = min(2 * (dump.taken - dump.alarm.since), dump.seconds)
    if dump.alarm.trigger == "asked":
        needed = dump.seconds
    if not unrolled.has_wrapped or unrolled.reach_s >= needed:
        return []
    factor = 1 << math.ceil(math.log2(needed / max(unrolled.reach_s, 0.001)))
    return [
        f"the ring reached back only {duration(unrolled.reach_s * 1e9)}; for {duration(needed * 1e9)} "
        f"at this load, give --buffer-mib {min(dump.ring_mib * factor, LARGEST_BUFFER_MIB)}"
    ]


@contextlib.contextmanager
def finishing(plan: WatchPlan, store: Store, listener: Listener) -> Iterator[Finisher]:
    with ThreadPoolExecutor(1, "bperf snapshot") as pool:
        finisher = Finisher(plan, store, listener, pool)
        try:
            yield finisher
        finally:
            finisher.progress.cancel()
