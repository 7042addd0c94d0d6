"""The fixed limits by which `bperf watch` triggers, and how long it then waits."""

USUAL_SAMPLES = 600
"""Five minutes. What lasts or recurs becomes the usual, and so does not trigger again and again."""

FEWEST_SAMPLES = 10
"""Before these, nothing is known to be usual."""

USUAL_SHARE = 0.9
"""Of the samples. An incident that takes the rest does not raise the bar for the next one."""

SLOW_FACTOR, LEAST_DELAY_S = 5, 0.1
"""Of the median, and above it. The analysis would find no incident in less."""

TAIL_FACTOR = 2
"""Of what nine in ten probes stay below, for a probe whose times vary widely."""

PRESSURE_WINDOW_S = 1.0
"""The kernel's own shortest average takes ten seconds, in which an incident may be over."""

LONGEST_TROUBLE_S = 20
"""Trouble that lasts is saved after this, while the usual requests before it still outnumber its own."""

LONGEST_STALL_S = 120
"""A probe is given up after this. Until then it is waited for, as only answered requests have a latency."""

RING_SHARE = 0.5
"""Of the ring, what may fill after a trigger. The rest keeps the usual requests from before it."""
