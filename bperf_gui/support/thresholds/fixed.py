"""Thresholds that say what a trace shows. Those that users may change are in `settable.py`.

A plain majority has no name here. Sample sizes, search limits and what a view lists stand beside their code.
"""

# Choosing the program and its requests

FEWEST_SERVED_REQUESTS = 3
"""Fewer may be health checks."""
MANY_QUESTIONS = 5
"""On one connection. A TLS handshake and one request already make three exchanges."""
IDLE_CONNECTION_NS = 300_000_000
"""More than a round trip across the world, so no part of a handshake."""
FOLLOWS_LOAD = 1.2
"""Requests at the heaviest level against the lightest. Background work varies by less."""
MINOR_TRAFFIC_RATIO = 10
"""Traffic this many times smaller than the rest is monitoring, and not the load."""
MOVED_SHARE = 0.05
"""Of the requests: read and answered by different event loops. More means that a runtime moves tasks."""
LULL_FACTOR = 10
"""An idle gap this many times the usual longest one separates the load from stray requests."""
LULL_SHARE = 0.05
"""Of the load's duration. A shorter gap is a pause within the load."""
FEWEST_FOR_A_LULL = 4
"""With fewer requests there is no usual gap."""
FOLLOWS_CLOSELY = 2
"""The rate, or the requests under way, at the heaviest level against the lightest. Contention gives less."""

ASKED_BY_SERVERS_SHARE = 0.25
"""Of a program's questions. A broker hears as much from its consumers, which serve nobody."""

LISTENS_FIRST_SHARE = 0.25
"""Of a server's connections from before the trace. The trace may catch the others in mid-response."""

# What is no request of the load

MOST_GREETINGS = 6
"""A TLS handshake and a database login together take no more exchanges."""

GREETING_FACTOR = 4
"""A greeting is this many times quicker than a request, or computes this many times as long."""

LOGIN_FACTOR = 2
"""What follows a greeting is likely its login, so it need compute only this many times as long."""

GREETING_CPU_SHARE = 0.1
"""Of the usual latency. Less CPU time than this is no handshake."""

BESIDE_THE_LOAD_SHARE = 0.25
"""Of the exchanges. More probes, streams or long polls than this are the load themselves."""

FAR_LONGER = 20
"""Times the usual request. The slow kinds of one service seldom differ by more, unless they wait for news."""

FEWEST_PUSHES = 3
"""A head, a body and a trailer make two pauses in one answer."""

LARGEST_PUSH_BYTES = 4096
"""An event of a stream is smaller on average. The pieces of a download fill a socket's buffer."""

SHORTEST_LONG_POLL_NS = 1_000_000_000
"""A client that is answered sooner might as well poll."""

# Connections that carry several requests at once

CLIENTS_ON_A_CONNECTION = 1.5
"""Some clients of a short test may never get their turn, so a few more than connections prove nothing."""

SHARED_CONNECTION_USE = 0.75
"""Of the time. A connection that is idle for longer seldom has a second request on it."""

OUT_OF_TURN_SHARE = 0.25
"""With two requests under way on a connection, half of what follows a question belongs to the other."""

CHAINED_SHARE = 0.7
"""Of the exchanges. Pings and window updates make some that have no call."""

FEWEST_OVERLAPS = 2
"""One send for another request may be a mistake about which request a thread serves."""

# Helpers, brokers and pools of connections

LARGEST_REPORT_BYTES = 8
"""A thread wakes an event loop through an eventfd, which takes 8 bytes, or with one byte in a pipe."""

RELAY_DELAY_SHARE = 0.25
"""Of the wait. A broker passes a result on at once, unless it has to wait for a CPU."""

RELAYED_SHARE = 0.7
"""Of the time for which a program waits at a broker. Chance gives far less."""

FULL_POOL_SHARE = 0.75
"""Of the time in which requests are parked. A connection is free for a moment between two holds."""

PROMPT_SHARE = 0.25
"""Of the wait. A freed connection is taken at once; after a timer, one has been free for any time."""

UNPROMPTED_SHARE = 0.25
"""Of the calls that follow a wait. On a shared connection none is sent without a new question."""

LARGE_SEND_BYTES = 8192
"""A smaller one does not fill a socket's buffer, which starts at 16 kB (tcp_wmem)."""

FEWEST_RECLAIMS = 10
"""Any program frees pages now and then, as the page cache fills the memory."""

# When a counter is raised

CUT_SHARE = 1 / 3
"""Of the requests. A trace with so many cut is at most four latencies long, and shows no steady state."""

UNANSWERED_SHARE = 0.05
"""Of the requests. So many would reach the 95th percentile."""

UNEXPLAINED_SHARE = 0.5
"""With more outside the requests, they are not what the program mainly does."""

GIVEN_UP_SHARE = 0.25
"""Of the requests. Fewer cannot move the blame, which needs half of the added time."""

BUSY_GENERATOR_USE = 0.85
"""As for a CPU: above this, a client waits for its generator several times as long as that works for it."""

NOTABLE_CPUS = 0.25
"""Daemons and timers together use less."""

NEARLY = 0.8
"""Of the growth that a verdict needs. With a full resource, so narrow a miss is no clean bill."""

STALL_SHARE = 0.25
"""Of the time. A throttle, a pause or a full pipe is no service, so it need not last to be a limit."""

# The load within one trace

MORE_THAN_AN_OVERLAP = 0.03
"""Of the time. One request's close may come just after the next one's accept; that is no further client."""
SAME_LOAD = 1.35
"""Loads within this factor are one level. Steps of a load test are usually 1.5 or 2."""
SOON_AFTER_AN_ANSWER = 0.25
"""Of the time between two answers. An arrival that is independent of them comes at a half, on average."""
FEWEST_SLICES_OF_A_LEVEL = 3
"""Of the 96 slices of the trace. A shorter stretch is the step between two levels."""
LONGEST_DIP = 15
"""In those slices. A shorter dip in the load is clients that are slow to send again."""
FEWEST_REQUESTS_OF_A_LEVEL = 4
"""Fewer give no mean."""
FEWEST_ROUNDS_OF_A_LEVEL = 2
"""Requests for each client. With only one, the clients may merely be starting or ending."""
FEWEST_RATES = 3
"""Arrival rates count as levels only where there are enough for a trend."""

# What a thread waits for

ONE_LOCK_SHARE = 0.9
"""Of a program's waiting for locks. An address with this much is a lock of its own."""
SHARED_LOCK_SHARE = 0.15
"""Of the waiting on shared addresses. If none has this much, they count as one lock."""
HANDED_ON_SHARE = 0.1
"""Threads that found a lock free hand it on without having waited, so even a full queue has some."""
SHORTEST_WAIT_SHARE = 0.03
"""Of the typical wait. Far shorter ones are for other locks that look alike, such as a pool's own mutex."""
MINOR_WAKER = 0.2
"""Of the busiest waker's wake-ups. One with fewer is not a worker of the pool."""
NAMED_WAITS_SHARE = 0.9
"""Where fewer stacks reach the program, one lock would fall into a named and an unnamed part."""
SHARED_WAKE_UPS = 0.05
"""A chance wake-up from another function does not make two locks one."""
SHORTEST_THROTTLE_NS = 5_000_000
"""An idle CPU takes a runnable thread within microseconds; even a virtual one within milliseconds."""
FEWEST_QUOTA_PERIODS = 4
"""Fewer throttles give no period."""
QUOTA_PERIOD_TOLERANCE = 0.15
"""Of the period. The timer that refills a cgroup's quota fires a little late."""
QUOTA_STEADY_SHARE = 0.7
"""Of the throttles, which must end on the period. At random, 0.3 would."""
ACTIVE_THREAD_SHARE = 0.02
"""Of the CPU time that is used. Threads with less are idle, so whom they wait for says nothing."""
HEAVY_EDGE_SHARE = 0.25
"""Of a node's running and waiting. A lighter edge does not lead out of a knot of the wait-for graph."""
ONE_PERIOD_FACTOR = 1.5
"""A gap between throttles is a whole number of periods. Below this many short gaps, it is one."""
SHORT_GAP_QUANTILE = 0.4
"""At least this share of the gaps between throttles is one period, where a quota is the limit."""
LONGEST_HAND_OVER = 16
"""In system calls. A thread that wakes the same futex so soon after its wait had found the lock free."""
CALLS_BEFORE_A_RETRY_SLEEP = 8
"""A sleep that follows a refused file lock within so many calls is a wait for that lock."""
CALLS_BEFORE_THE_READ = 8
"""A thread that a Unix socket wakes reads from it within so many calls."""
LONGEST_FLIGHT_NS = 1_000_000_000
"""Buffers are soon reused: one that was sent longer ago than this is another packet."""
RUNS_AFTER_EXIT_NS = 1_000_000_000
"""A dying thread can still sleep and run. A tid seen much later, with no fork, is another thread's."""
SHARE_OF_ITS_CALLER = 1 / 3
"""Of a caller's time. A callee with less is one of several, and the caller says more."""
FEWEST_FRAMES_OF_A_WALK = 4
"""Where libc keeps no frame pointers, a walk gives its own frame and at most a few chance ones."""

# Kinds of request

FEWEST_OF_A_KIND = 5
"""Fewer requests give no median."""
SMALLEST_KIND_SHARE = 0.005
"""Of the requests. Rarer ones do not reach the 99th percentile."""
RATIO_OF_SIZES = 1.5
"""Between two groups' median sizes. Ids and dates change one kind's size by less."""
RATIO_OF_WORK = 3
"""Between two groups' median work. A CPU's speed alone varies by a factor of two."""
STRAY_SHARE = 0.1
"""Of each group: so many may lie on the wrong side of the second trait."""
FEWEST_FOR_A_TAIL = 10
"""With fewer requests the slowest tenth is empty."""
WEIGHT_OF_SIZES = 10
"""A change to the server alters its work, but seldom what it is asked, or what it answers."""
FARTHEST_SAME_KIND = 0.5
"""Kinds of two studies that are further apart are not compared."""

# Indicators

RAMP_LATE_RISE = 0.25
"""Of the rise: in the second half, and outside the largest step. A warm-up or one jump has less."""
RAMP_CORRELATION = 0.6
"""Rank correlation of latency with time. A few slow requests at the end give less."""
IRREGULAR_PERIODS = 0.5
"""Pauses that come at random have periods that vary as much as their mean."""
PAUSES_EXTENT = 0.5
"""Of the run. Pauses in less of it are a warm-up, or one disturbance."""
MOST_STALLED_SHARE = 0.3
"""Of the requests. If more are slow, and one is at work in the pauses, they are a slow kind of request."""
PAUSE_PROGRESS = 0.2
"""Of a pause. A request that does this much more work than usual in it is slow, and has not stalled."""
SEVERAL_REQUESTS = 1.5
"""Under way on average: nearer to two than to one."""
CHEAP_CONNECT_NS = 1_000_000
"""Within a machine or a rack, TCP's handshake takes less than this, and a pool would gain little."""
CONNECTION_TURNOVER = 2
"""Connections in all against those open at once. With fewer, they are the first ones of clients that stay."""
MOST_LOGIN_TRIPS = 5
"""Asking for TLS, its handshake, and a password's challenge and response take no more."""
FEWEST_RECONNECTS = 5
"""Fewer short connections may be a load tester's look at the server."""
LONGEST_POLLING_CHECK = 16
"""In system calls. More between two sleeps is work, and no check."""
SMALL_COST_SHARE = 0.1
"""Of the latency. A finding that costs less is said to cost little."""
RUN_TO_RUN_NOISE = 0.05
"""Two recordings of one program differ by a few percent, however many requests each has."""
SUPERLINEAR_EXPONENT = 1.1
"""Of latency against load. A closed loop at one lock gives 1, and noise a little more."""
PAUSE_WAIT_SHARE = 1 / 3
"""Of a pause. A wait that takes less is not what requests stall on."""
NEARLY_EVERY_REQUEST = 0.9
"""A call that fails in this share of the requests is the test's fault, and not an occasional error."""

# Suspects

SLOW_QUANTILE = 0.75
"""Without `--slow-ms`, this leaves enough slow requests to give shares."""
SMALLEST_PARTITION = 5
"""A share of fewer requests is mostly chance."""
BEYOND_CHANCE = 3
"""In standard errors: how far a line without deviation must rise, to be more than a coincidence."""
TOLERATED_DIP = 0.05
"""Of the curve's whole rise. A fitted parabola dips a little at its foot by chance alone."""
FALSE_ALARM_CHANCE = 0.01
"""That any of a study's harmless entities stands out."""
SIGNIFICANT_COST = 2
"""In standard errors: a cost is given only where its 95% interval leaves out zero."""
BETTER_FIT_FACTOR = 10
"""A polynomial of higher order is chosen only if its error is smaller by an order of magnitude."""

# Predictions

OWN_THREAD_SHARE = 0.8
"""Threads for each pair of a thread and a connection. One may be used again after a close."""
TOUCHED_LOCK_FACTOR = 4
"""A lock that was seldom waited for joins the model if the simulation has its wait to within this."""
WAIT_FOR_EACH_HOLD = 0.25
"""Of a hold. Far shorter waits are for many small locks taken as one."""
ALWAYS_CONTENDED = 2.5
"""If the mean queue is this long, every request that takes the lock waits for it or hands it on."""
OFTEN_CONTENDED = 0.5
"""If the mean queue is this long, most requests have to wait."""
LEAST_MODEL_ERROR = 0.03
"""The standard deviation between two recordings of one unchanged server, whatever the model."""
ALIKE_LEVELS = 0.1
"""Levels whose queues stretch a request by factors this close, as logarithms, are alike."""
CHANGED_HOLD = 1.2
"""A hold that changes by less may be the same code on a busier machine."""
SAMPLED_GAP_QUANTILE = 0.1
"""As `SHORT_GAP_QUANTILE`, for a sample of the requests, which misses many periods."""
RATE_TOLERANCE = 0.1
"""Of the load. Beyond chance, a generator misses the rate that it is given by less."""
UNEVEN_PAUSES = 0.1
"""Their deviation against their mean. Clients that wait for their responses pause more evenly."""
LATE_PAUSES_FACTOR = 1.25
"""All pauses against the early ones. More means that clients which finished early distort them."""
FEWEST_PAUSES = 5
"""Fewer give no mean."""
OWN_PATTERNS_SHARE = 0.25
"""Of a level's requests. Where fewer show their holds, those of all levels serve as models."""
CROWDING_FACTOR = 1.05
"""Throughput against the measured one. Below this, the small waits do not grow noticeably."""

# Clocks of several machines

MOST_DRIFT = 1000
"""In microseconds for each second: two clocks, each slewed by NTP at its limit of 500 ppm."""
WILD_BOUND_US = 200_000
"""A bound on the offset that is this much tighter than the usual one pairs two different packets."""
MOST_BOUNDS_DROPPED = 0.05
"""Where no line fits, the bounds furthest on the wrong side are dropped, but no more than this share."""
MARGIN_WITHOUT_DRIFT = 0.9
"""Of the margin with a drift. If a constant offset keeps this much, the drift is only jitter."""
CLEAR_LEAD = 2
"""The right pairing of packets follows their gaps this many times more closely than any other."""
