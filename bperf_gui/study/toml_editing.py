"""Changes values in a TOML text, and keeps all that its author wrote around them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import tomlkit
from tomlkit.items import Array, Table

_TEXT_OR_COMMENT = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|\'{3}.*?\'{3,5}|"(?:\\.|[^"\\\n])*"|\'[^\'\n]*\'|(#[^\n]*)''', re.DOTALL
)

Plain = Callable[[str], str]
"""A name in a table, without the differences of spelling that mean nothing."""


def edited(text: str, changes: dict[str, Any], defaults: dict[str, Any], plain: dict[str, Plain]) -> str:
    """An empty value removes its key. The tables in `plain` hold one value for each dotted name."""
    document = tomlkit.parse(text)
    spelling = {key.strip().casefold(): key for key in document}
    for key, value in defaults.items():
        document.setdefault(spelling.get(key, key), value)
    for key, value in changes.items():
        _update(document, spelling.get(key, key), value, plain.get(key))
    result = tomlkit.dumps(document)
    # Where a value has to go, or takes another form, its comments move to the end.
    homeless = list((_comments(text) - _comments(result)).elements())
    return result.rstrip("\n") + "\n\n" + "\n".join(homeless) + "\n" if homeless else result


def _comments(text: str) -> Counter[str]:
    return Counter(comment.rstrip() for comment in _TEXT_OR_COMMENT.findall(text) if comment)


def _update(document: Any, key: str, value: Any, plain: Plain | None) -> None:
    old = document.get(key)
    if isinstance(value, dict) and value and isinstance(old, Table) and not old.is_super_table():
        _update_table(old, value, plain)
    elif isinstance(value, list) and isinstance(old, Array) and len(old) == len(value):
        for index, item in enumerate(value):
            if old[index] != item:
                old[index] = item
    else:
        if not value or isinstance(value, dict) or isinstance(old, dict):
            document.pop(key, None)
        if value:
            document[key] = value


def _entries(table: Any, prefix: str = "") -> Iterator[tuple[str, Any, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _entries(value, f"{prefix}{key}.")
        else:
            yield prefix + key, table, key


def _update_table(table: Table, values: dict[str, Any], plain: Plain | None) -> None:
    places = {key: (table, key) for key in table}
    if plain:
        dotted = [(plain(name), (holder, key)) for name, holder, key in _entries(table)]
        if len(dict(dotted)) == len(dotted) and dict(dotted).keys() == values.keys():
            places = dict(dotted)
    for name in places.keys() - values.keys():
        del table[name]
    for name, value in values.items():
        holder, key = places.get(name, (table, name))
        if holder.get(key) != value:
            holder[key] = value
