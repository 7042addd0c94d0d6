"""How a table is declared. The cache's version, the SQL views and the tables' documentation follow from it.

A value that is absent or not known is null. In memory that is NULL, which no row number, id or count can be.
A column in which -1 is a real value (a time, an address, a call's result) stores it as MISSING instead.
"""

import hashlib
from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

import numpy as np

NULL = -1
MISSING = -(2**63)


class Column(NamedTuple):
    dtype: str
    about: str
    unit: str | None = None
    null: int | None = None
    """What stands for null; None where there is always a value."""
    enum: type[Enum] | None = None
    references: str | None = None
    """The table whose row number this is."""


class Table(NamedTuple):
    name: str
    about: str
    columns: dict[str, Column]


TABLES: dict[str, Table] = {}


def declare(name: str, about: str, /, **columns: Column) -> np.dtype:
    """Registers a table, and gives the type of its rows. A row's key is its number."""
    TABLES[name] = Table(name, about, columns)
    return np.dtype([(label, column.dtype) for label, column in columns.items()], align=True)


def instant(about: str, nullable: bool = False) -> Column:
    return Column("i8", about, "ns", MISSING if nullable else None)


def quantity(dtype: str, about: str, unit: str | None = None, nullable: bool = False) -> Column:
    """A count, a size, a duration or an id: never negative."""
    return Column(dtype, about, unit, NULL if nullable else None)


def raw(about: str) -> Column:
    """A 64-bit value as it was recorded."""
    return Column("i8", about, null=MISSING)


def row_of(table: str, about: str, dtype: str = "i4") -> Column:
    return Column(dtype, about, null=NULL, references=table)


def one_of(enum: type[Enum], about: str) -> Column:
    return Column("u1", about, enum=enum)


def text(about: str) -> Column:
    """Only for a small table that is never stored."""
    return Column("O", about)


def flag(about: str) -> Column:
    return Column("?", about)


def layout_digest(names: Iterable[str]) -> str:
    """Changes with the columns and the enums of these tables."""
    layout = [
        (name, label, column.dtype, list(column.enum or ()))
        for name in names
        for label, column in TABLES[name].columns.items()
    ]
    return hashlib.sha256(repr(layout).encode()).hexdigest()[:12]
