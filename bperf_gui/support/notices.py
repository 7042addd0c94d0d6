"""Warnings that a view acts on. Each is a `str`, so code that only shows it needs no special case."""

from typing import Self


class Notice(str):
    """A warning with a type of its own."""


class OtherSender(Notice):
    """The wrong end of a connection may have been chosen."""

    process: str

    @classmethod
    def named(cls, process: str) -> Self:
        notice = cls(
            f"Another program, {process}, makes runs of small sends. "
            "Choose it as the process to see what they cost."
        )
        notice.process = process
        return notice


class LeftOut(Notice):
    """A trace of the study is missing, or could not be read."""

    trace: str
    """Its path from the study's folder."""

    @classmethod
    def named(cls, trace: str, warning: str) -> Self:
        notice = cls(warning)
        notice.trace = trace
        return notice
