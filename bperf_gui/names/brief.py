"""A name that is short enough for a sentence or a label."""

import re

_LONGEST = 90
_COLUMNS = re.compile(r"(?i)^(select(?: distinct)?) .{13,}?(?= from )|^(insert into [^ (]+) ?\([^()]{13,}\)")
_QUALIFIER = re.compile(r"(?<![\w.])[^\W\d][\w?]*\.(?=[^\W\d])")
_CAST = re.compile(r"::\w+")
_CLAUSES = re.compile(r"(?i)(.*? (?:from|set) \S+) .+?( where .*)")


def without_columns(statement: str) -> str:
    return _COLUMNS.sub(lambda found: f"{found[1]} …" if found[1] else f"{found[2]} (…)", statement)


def brief(name: str) -> str:
    """Of a statement it keeps the table and the condition, by which it is found in the code."""
    if is_statement(name):
        name = _CAST.sub("", without_columns(name))
        if " join " not in name.lower():
            name = _QUALIFIER.sub("", name)
        if len(name) > _LONGEST:
            name = _CLAUSES.sub(r"\1 …\2", name)
    return name if len(name) <= _LONGEST else f"{name[: _LONGEST - 1].rstrip()}…"


def is_statement(name: str) -> bool:
    verb, _, rest = name.lower().partition(" ")
    return verb in ("select", "insert", "update", "delete", "with") and not rest.startswith("/")
