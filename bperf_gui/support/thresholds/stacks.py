"""For an interpreter's sampled stacks."""

SCRIPT_SAMPLE_GAP_NS = 1e9 / 99
"""`bperf record --stacks` reads each interpreter this often."""

LONGEST_MISSED_WAIT_NS = 3 * SCRIPT_SAMPLE_GAP_NS
"""A late sampler can miss a wait this long by chance. A longer one was not being sampled at all."""

RUBY_LOCK_COMPUTING = 0.8
"""Ruby lets its global lock go to wait. Where its process computes for less of a wait, it is another lock."""
ALIKE_WAITS_FACTOR = 4
"""A wait lends its stack only to one whose length is within this factor. A queue's waits vary that much."""
