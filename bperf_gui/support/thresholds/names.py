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
