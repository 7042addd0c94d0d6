"""The kernel's pressure figures: for what share of the time some task waited for a CPU, I/O or memory."""

import collections
import re
from collections.abc import Callable
from pathlib import Path

from bperf_gui.state.containers import Containers, container_id
from bperf_gui.support.errors import BperfError
from bperf_gui.support.thresholds import watching as limits
from bperf_gui.support.units import percent
from bperf_gui.watching.plan import WatchPlan
from bperf_gui.watching.target import Target
from bperf_gui.watching.triggers import Alarm, Usual

_RESOURCES = {"cpu": "a CPU", "io": "I/O", "memory": "memory"}
_TOTAL = re.compile(r"^some .*total=(\d+)", re.MULTILINE)
_BETWEEN_SEARCHES_S = 30
_SHORTEST_ID = 4


class _Gauge:
    def __init__(self, file: Path, whose: str, resource: str) -> None:
        self.file, self._whose, self._resource = file, whose, _RESOURCES[resource]
        self._totals: collections.deque[tuple[float, int]] = collections.deque()
        self._usual = Usual()

    def forget_totals(self) -> None:
        self._totals.clear()

    def judge(self, now: float, text: str, rise: float) -> Alarm | None:
        total, totals = _TOTAL.search(text), self._totals
        if not total or (totals and int(total[1]) < totals[-1][1]):  # The group is gone, or was made anew.
            totals.clear()
            return None
        totals.append((now, int(total[1])))
        while len(totals) > 2 and now - totals[1][0] >= limits.PRESSURE_WINDOW_S:
            totals.popleft()
        since, before_us = totals[0]
        if now - since < limits.PRESSURE_WINDOW_S:
            return None
        share = min((totals[-1][1] - before_us) / 1e6 / (now - since), 1)
        usual = self._usual.median_and_high()
        self._usual.add(share)
        if not usual or share < usual[1] + rise:
            return None
        waited = f"{self._whose} waited for {self._resource} {percent(share)} of the time"
        return Alarm("pressure", f"{waited}, where {percent(usual[0])} is usual", since)


class Pressure:
    """Of the plan's container and control groups, or else of the whole machine."""

    def __init__(self, plan: WatchPlan, target: Target, tell: Callable[[str], None]) -> None:
        self._plan, self._target, self._tell = plan, target, tell
        self._gauges: list[_Gauge] = []
        self._of_container: list[_Gauge] = []
        self._searched = 0.0
        if not plan.pressure:
            return
        if not plan.container and not plan.cgroups:
            self._gauges = [_Gauge(target.proc / "pressure" / name, "tasks", name) for name in _RESOURCES]
            if not self._can_read(self._gauges):
                self._gauges = []
                tell("pressure is no trigger, as this kernel keeps no such figures; boot it with psi=1")
            return
        self._root = self._hierarchy()
        for group in plan.cgroups:
            gauges = self._of_group(group.removeprefix(str(self._root)), group)
            if not self._can_read(gauges):
                raise BperfError(f"--cgroup {group}: there is no file {gauges[0].file}")
            self._gauges += gauges
        if plan.container and not self._find_container(plan.container):
            tell(f"no container {plan.container} with pressure figures is running; it is looked for again")

    @property
    def is_trigger(self) -> bool:
        return bool(self._plan.pressure and (self._gauges or self._plan.container))

    @property
    def files(self) -> list[Path]:
        return [gauge.file for gauge in self._gauges + self._of_container]

    def alarm(self, now: float, texts: list[str]) -> Alarm | None:
        """`texts` are the contents of `files`."""
        gauges = self._gauges + self._of_container
        rise = self._plan.pressure / 100
        alarms = [gauge.judge(now, text, rise) for gauge, text in zip(gauges, texts, strict=True)]
        # A container that is started again has a new control group.
        is_gone = not self._of_container or not all(texts[len(self._gauges) :: len(_RESOURCES)])
        if self._plan.container and rise and is_gone and now - self._searched >= _BETWEEN_SEARCHES_S:
            self._searched = now
            self._find_container(self._plan.container)
        return next(filter(None, alarms), None)

    def look_away(self) -> None:
        """The time since the last look is neither judged nor taken as usual."""
        for gauge in self._gauges + self._of_container:
            gauge.forget_totals()

    def _can_read(self, gauges: list[_Gauge]) -> bool:
        return any(map(_TOTAL.search, self._target.read([gauge.file for gauge in gauges])))

    def _hierarchy(self) -> Path:
        (mounts,) = self._target.read([self._target.proc / "mounts"])
        if found := re.search(r"^\S+ (\S+) cgroup2 ", mounts, re.MULTILINE):
            return Path(found[1])
        raise BperfError(
            "a container's own pressure needs cgroup v2, which is not mounted; use --probe and --pressure 0"
        )

    def _of_group(self, group: str, whose: str) -> list[_Gauge]:
        folder = self._root / group.strip("/")
        return [_Gauge(folder / f"{name}.pressure", f"tasks of {whose}", name) for name in _RESOURCES]

    def _find_container(self, wanted: str) -> bool:
        found = (self._of_group(group, wanted) for group in _groups_of(wanted, self._target.containers()))
        self._of_container = [gauge for gauges in found if self._can_read(gauges) for gauge in gauges]
        return bool(self._of_container)


def _groups_of(wanted: str, containers: Containers) -> list[str]:
    """By a container's name, its pod's, or the start of its id."""

    def matches(group: str) -> bool:
        name = containers.name_of(group) or ""
        has_id = len(wanted) >= _SHORTEST_ID and (container_id(group) or "").startswith(wanted)
        return has_id or wanted in (name, *name.split("/"))

    return sorted(filter(matches, {*containers.groups.values(), *containers.names}))
