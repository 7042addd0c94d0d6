"""Decides which alarm gets a snapshot, and when it is taken."""

import datetime
from dataclasses import dataclass, field

from bperf_gui.support.thresholds import watching as limits
from bperf_gui.watching.plan import WatchPlan
from bperf_gui.watching.triggers import TRIGGERS, Alarm

# A stalled probe's answer is noticed at the next look.
_SLACK_S = 1


@dataclass
class Trouble:
    """From a trigger to its dump. Times are on the monotonic clock."""

    first: Alarm
    last_alarm: float
    deadline: float
    """For trouble that does not end."""
    date: datetime.datetime = field(default_factory=lambda: datetime.datetime.now().astimezone())


class Timing:
    def __init__(self, plan: WatchPlan) -> None:
        self._plan = plan
        self.trouble: Trouble | None = None
        self.asked: Alarm | None = None
        """It ends a pause."""
        self._paused_until = 0.0
        self._served: set[str] = set()
        """Triggers that have had their snapshot, and have not been calm since."""

    def heed(self, now: float, alarms: list[Alarm], may_begin: bool) -> Alarm | None:
        """Takes the alarms that hold now. Gives the one with which trouble begins, if any does."""
        self._served &= {alarm.trigger for alarm in alarms}
        fresh = [alarm for alarm in alarms if alarm.trigger not in self._served]
        if self.asked:
            self._paused_until = 0.0
        if trouble := self.trouble:
            self.asked = None
            trouble.last_alarm = now if fresh else trouble.last_alarm
            if any(
                alarm.is_stalled and 2 * (now - alarm.since) > limits.LONGEST_TROUBLE_S for alarm in fresh
            ):
                extended = min(now + _SLACK_S, trouble.first.since + limits.LONGEST_STALL_S)
                trouble.deadline = max(trouble.deadline, extended + self._plan.after)
            return None
        first = self.asked or next(iter(fresh), None)
        if not first or not may_begin:
            return None
        self.asked = None
        self.trouble = Trouble(first, now, now + limits.LONGEST_TROUBLE_S + self._plan.after)
        return first

    def is_due(self, now: float, filled: float) -> bool:
        """`filled` is the share of the ring that has been written since the trouble began."""
        assert self.trouble
        is_over = now >= min(self.trouble.last_alarm + self._plan.after, self.trouble.deadline)
        return now >= self._paused_until and (is_over or filled >= limits.RING_SHARE)

    def gives_up(self, now: float, filled: float) -> bool:
        """Trouble in a pause waits in the ring for the pause to end, unless it is overwritten first."""
        if now < self._paused_until and filled >= 1:
            self.trouble, self._served = None, set(TRIGGERS)
        return not self.trouble

    def seconds_to_keep(self, now: float) -> float:
        """Enough that usual requests are the greater part."""
        assert self.trouble
        since = self.trouble.first.since
        return now - since + max(self._plan.before, 2 * (self.trouble.last_alarm - since))

    def pause(self, now: float) -> None:
        """After the dump."""
        self.trouble, self._served, self._paused_until = None, set(TRIGGERS), now + self._plan.pause
