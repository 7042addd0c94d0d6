"""Limits of reducing messages to names."""

LONGEST_WORD = 18
"""A route's words are a language's. Few of those are longer, and most tokens are."""
LONGEST_ABBREVIATION = 4
"""So short a word may be an abbreviation (css, rpc, html), and is too short to be a secret."""
MOST_WORDS_IN_A_PART = 4
"""A title or a pass phrase has more words than a part of a route has."""
MOST_PARTS_IN_A_PATH = 10
FEWEST_VALUES_OF_A_VARIABLE = 8
"""Beneath one path, so many rare words are data, such as the names of users or articles."""
MOST_USES_OF_A_RARE_WORD = 3
"""A route that is under load is asked for more often than this. A value of a variable seldom is."""
MOST_ROUTES_BENEATH_A_PATH = 50
"""No program has so many routes directly beneath one path, however often each is asked for."""

MESSAGE_BYTES = 16 << 10
"""How much of a message is looked at. Servers refuse longer heads, and few statements are longer."""
LONGEST_NAME = 1000
"""Enough for a statement with several joins."""
MOST_NAMES = 20_000
"""Far more than a program has routes and statements, so the rest would be values that were not masked."""
MOST_EXCHANGES = 2_000_000
"""Of one run. A trace of so many has some hundred million events."""
MOST_CONNECTIONS = 8192
"""Followed at once. The one that has been silent longest is dropped, and is picked up again in mid-stream."""
MOST_OPEN_ON_A_CONNECTION = 1024
"""Of unanswered questions, and of prepared statements. Servers and drivers allow a few hundred."""

UNNAMED_SHARE = 0.05
"""Of the requests, or of the calls to one back end. Fewer are handshakes, or are cut by the trace's edges."""
DOMINANT_SHARE = 0.6
"""Of a limit. With less, a second endpoint may have nearly as much, and is named too."""
SHARE_WORTH_NAMING = 0.2
"""Of a limit. A smaller user of it is not what has to be changed."""
HELD_UP_SHARE = 0.3
"""Of an endpoint's latency. One that waits so long in queues is a victim of whoever fills them."""
FEWEST_REPEATS = 2
"""Of one query in a request, from which a loop is the likely cause."""
FRAMED_SHARE = 0.85
"""Of HTTP/2's streams, and of the chains of calls. The trace's edges cut a few; more means a misreading."""
