"""The fixed limits by which incidents are found."""

SLOW_FACTOR = 5
"""Of the usual latency. A steady service's requests vary by less, but for a few."""

FEWEST_REQUESTS = 20
"""With fewer, the median says nothing of what is usual."""

FEWEST_SLOW = 3
"""One or two slow requests may just be of a slow kind."""

MOST_QUICK_BETWEEN = 3
"""So few quick requests between two slow ones do not end the trouble."""

SHORTEST_NS = 100_000_000
"""People do not notice less."""

LEAST_COST_NS = 300_000_000
"""The time that its requests lose together. A few that are a little late make no incident."""

LONGEST_WARM_UP_NS = 2_000_000_000
"""A load's first requests are slow while connections are made and caches fill."""

RECURRING, RARE_FACTOR = 4, 10
"""A stretch must cost ten times the fourth costliest. What comes again and again is how the service works."""

MOST_INCIDENTS = 5
"""Of one trace. Nobody reads more."""

REQUESTS_FOLLOWED = 200
"""Of an incident. Their shares of time are then right to a few percent."""

CULPRIT_SHARE = 0.5
"""Of the wait. With less, several are to blame, and none is named."""

NOTABLE = 0.1
"""Of the wait, for a queue in front to be mentioned."""

DEEPEST_CALL = 16
"""Only corrupt times make a longer chain of tiers."""

BURST_FACTOR = 2
"""Of the usual rate. Arrivals vary by less than this in a tenth of a second and more."""
