"""How the watcher tells what happens."""

from typing import TYPE_CHECKING

from bperf_gui.watching.store import Snapshot
from bperf_gui.watching.triggers import Alarm

if TYPE_CHECKING:  # The watcher does without NumPy, unless it is asked for glances.
    from bperf_gui.watching.glances import Glance


class Listener:
    """Any of the watcher's threads may call its methods."""

    wants_glances = False
    """They take a second ring, and an analysis every few seconds."""

    def started(self, what: str) -> None:
        """Events are being recorded. `what` says where, and what triggers."""

    def warned(self, warning: str) -> None:
        """It goes on."""

    def probed(self, seconds: float) -> None:
        """The probe was answered."""

    def glanced(self, glance: "Glance") -> None:
        """The service's figures for the last seconds."""

    def triggered(self, alarm: Alarm) -> None:
        """A snapshot follows once the trouble is over."""

    def saved(self, snapshot: Snapshot) -> None:
        """With its analysis, if any."""
