"""What to watch. A plan that exists is a valid one: its checks run when it is made."""

import math
from dataclasses import dataclass
from pathlib import Path

from bperf_gui.recording.plan import Host, RecordingPlan
from bperf_gui.support.errors import BperfError

PROBE_VARIABLE = "BPERF_PROBE"
"""Everyone can read a command line, but not an environment."""
SNAPSHOT_MARK = "{snapshot}"
_SHORTEST_INTERVAL_S = 0.05


@dataclass(frozen=True)
class WatchPlan:
    output: Path
    """Gets a folder for each snapshot. It may hold anything else."""
    probe: str = ""
    """A URL or a command line. It may hold a secret, so it is never stored or shown."""
    probe_interval: float = 0.5
    pressure: float = 25
    """The rise above the usual that triggers, in percentage points. With 0, pressure is no trigger."""
    cgroups: tuple[str, ...] = ()
    """Their pressure is watched in place of the machine's, as is the container's."""
    container: str | None = None
    process: str | None = None
    port: int | None = None
    before: float = 20
    after: float = 3
    pause: float = 30
    keep: int = 20
    keep_mib: int = 4096
    buffer_mib: int | None = None
    hook: tuple[str, ...] = ()
    host: Host | None = None
    """The machine to watch, in place of this one."""
    fetch_symbols: bool = False
    """Of that machine, with each snapshot. It takes a second connection, and copies whole binaries."""
    stacks: bool | None = None
    analyse: bool = True

    def __post_init__(self) -> None:
        texts = (self.probe, *self.cgroups, *self.hook, self.container or "")
        for wrong, message in (
            (any("\0" in text for text in texts), "an argument holds a NUL character"),
            (
                not _SHORTEST_INTERVAL_S <= self.probe_interval < math.inf,
                f"--probe-interval must be a number of seconds from {_SHORTEST_INTERVAL_S}",
            ),
            (not 0 <= self.pressure < 100, "--pressure is a number of percentage points below 100"),
            (bool(self.cgroups) and not self.pressure, "--cgroup is for pressure, which is switched off"),
            (not 0 < self.before < math.inf, "--before must be a positive number of seconds"),
            (not 0 <= self.after < math.inf, "--after must be a number of seconds from 0"),
            (not 0 <= self.pause < math.inf, "--pause must be a number of seconds from 0"),
            (
                self.fetch_symbols and not self.host,
                "--fetch-symbols is for --on; here they are always kept",
            ),
            (self.keep < 1, "--keep must be at least 1"),
            (self.keep_mib < 1, "--keep-mib must be at least 1"),
        ):
            if wrong:
                raise BperfError(message)
        self.recording()

    def recording(self) -> RecordingPlan:
        """The ring has the events of `bperf record --duration`."""
        return RecordingPlan(
            loads=(),
            output=self.output,
            command=(),
            tracer="perf",
            duration=self.before,
            buffer_mib=self.buffer_mib,
            stacks=self.stacks,
            hosts=(self.host,) if self.host else (),
        )
