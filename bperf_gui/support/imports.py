"""Lets only one of our threads import at a time.

Python locks each module on its own. Two threads that enter one library by different modules may get half a
module, or wait for each other for ever. Libraries import late by themselves (`np.unique` loads `numpy.ma`),
so no list of imports to do first would stay whole. The lock is therefore taken where every import passes.

A program that uses the API keeps its own imports as they are: only those made on our behalf take turns.
No module of ours may wait for another thread, or call a `@compiled` function, while it is being imported.
"""

import importlib
import os
import sys
import threading
from types import FrameType
from typing import Any

_PACKAGE = __name__.partition(".")[0]
_turn = threading.RLock()


def import_in_turns() -> None:
    # The interpreter looks this function up by name for each module that is not loaded yet.
    machinery: Any = importlib._bootstrap
    find_and_load = machinery._find_and_load

    def in_turn(name: str, *arguments: Any) -> Any:
        if not (_is_ours(name) or _runs_our_code(sys._getframe(1))):
            return find_and_load(name, *arguments)
        with _turn:
            return find_and_load(name, *arguments)

    machinery._find_and_load = in_turn
    # A child that is forked in the middle of another thread's import could never finish it.
    os.register_at_fork(before=_turn.acquire, after_in_parent=_turn.release, after_in_child=_turn.release)


def _is_ours(module: object) -> bool:
    return isinstance(module, str) and module.partition(".")[0] == _PACKAGE


def _runs_our_code(frame: FrameType | None) -> bool:
    while frame:
        if frame.f_globals is not globals() and _is_ours(frame.f_globals.get("__package__")):
            return True
        frame = frame.f_back
    return False
