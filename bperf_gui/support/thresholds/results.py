"""Limits on what load testers write, and on how far their figures may differ from ours."""

MOST_ROWS = 20_000_000
"""Requests in one file. Reading that many takes a few gigabytes."""
LONGEST_LINE = 16 << 20
"""In characters. vegeta writes an answer's whole body into its row."""
MOST_INFLATION = 200
"""Of a compressed file. k6's JSON, the most repetitive, shrinks some 50 times."""
LONGEST_SUMMARY = 4 << 20
"""In characters, from the end of a tester's output, where its summary stands."""
MOST_TITLE_LINES = 30
"""Above a table's header."""

# Pairing rows with requests

SLACK_NS = 100_000
SLACK_SHARE = 0.03
"""A request may outlast its row by this time and this share: the client has its answer at the last byte that
it needs, while the server's last send is still on its way out."""
LEAD_OVER_NEXT_OFFSET = 1.1
"""The evidence for an offset between the clocks, against the next best. With less,
every name might be that of a neighbour."""
LEAD_OVER_NEXT_ROW = 2.0
"""In units of the usual scatter. A row with another name or status that comes closer leaves a doubt."""
LEAD_OVER_CHANCE = 2.5
"""How much further the best row lies at a wrong offset. With less, a tenth of the names are wrong."""
TICKS_APART = 1
"""Rows that end closer together than this many ticks of the tester's clock cannot be put in order."""
PAIRED_SHARE = 0.85
"""Of the requests that both sides should have. Two runs of one test pair far fewer, unless they are alike."""
EDGE_SPACINGS = 5
"""Times between two answers. A load that is on leaves a longer gap once in 150."""
FEWEST_IN_A_PART = 20
"""Requests. Fewer fit into some stretch of any long test."""
CUT_SHARE = 0.1
"""Of a file's rows. A tester that stops on time leaves fewer requests than this unlisted."""
SHARING = 1.5
"""Requests under way for each connection. With more, several share one."""

BOUND_ERROR = 0.1
"""Of a row's duration. On a shared connection, a message lies at most this far from where the row has it."""
CHANCE_DISTANCE = 0.1
"""Of the time between two sends. By chance, half of all moments lie within 0.25 to 0.35 of it from one."""
RECEIVES_SEARCHED = 64
"""Before a request's first call, for its question."""
MOST_GREETINGS = 3
"""Exchanges before a connection's first request: two for TLS, and one for HTTP/2's settings."""
JUDGED_SHARE = 0.8
"""Of the requests. Where fewer have a status, the others may be just those that fail."""
FEWEST_UNANSWERED = 3
"""In a trace. One or two may be a port scan, or a client that was stopped."""

# The clients' figures against ours

UNLIKE = 1.3
"""The ratio of two counts or means from which they can be of different runs."""
COUNT_TOLERANCE = 0.05
"""Health checks, and requests that the trace's edges cut, come to less."""
LATENCY_TOLERANCE = 0.2
"""Of the clients' mean. On one machine, the packets' own times come within 11% of it."""
FINEST_MEAN_MS = 0.5
"""Testers round to milliseconds, and take some tenths of one to read an answer."""

PRESSING_FAILURE_SHARE = 0.01
"""From this share on, failures matter more to users than any slowness, and are reported first."""

# Before and after a change

CHANCE = 0.01
"""That two runs of one build differ as much in their failures, or in the sizes of their answers."""
CHANGED_SHARE = 0.03
"""Of the requests. A kind that is rarer may be a health check, and hardly moves the mean."""
SAME_SIZE = 0.02
SAME_SIZE_BYTES = 3
"""Answers that differ by less than this share and these bytes differ as ids and dates do."""
