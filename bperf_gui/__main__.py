"""The program's entry. It takes over Ctrl-C before anything slow is imported."""

import atexit
import contextlib
import gc
import os
import signal
import sys

_OBJECTS_BETWEEN_COLLECTIONS = 300_000
# A thread that returns from compiled code waits this long for the GIL, and its core is idle meanwhile.
_SWITCH_INTERVAL_S = 0.0002
_M_ARENA_MAX = -8  # glibc's malloc.h


def _share_one_heap() -> None:
    """glibc gives each thread a heap of its own, so that what one frees is of no use to the others."""
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


def _skip_teardown(statuses: list[int]) -> None:
    """The last thing at exit. Taking apart some hundreds of modules would only make each command slower."""
    if statuses:
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(statuses[0])


def main() -> None:
    interrupted, statuses = False, list[int]()
    atexit.register(_skip_teardown, statuses)

    def interrupt(_number: int, _frame: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    def on_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
        if not isinstance(unraisable.exc_value, KeyboardInterrupt):
            sys.__unraisablehook__(unraisable)
            return
        import threading

        # It arrived in a finaliser or a callback from C, which swallow it. Raise it again outside.
        threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)).start()

    handled = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    try:
        if handled:
            signal.signal(signal.SIGINT, interrupt)
            sys.unraisablehook = on_unraisable
        # Imports make many objects and little garbage, and at the end nothing needs collecting.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        sys.setswitchinterval(_SWITCH_INTERVAL_S)
        _share_one_heap()
        from bperf_gui.cli.main import main as run_command

        run_command()
    except SystemExit as ending:
        statuses += [ending.code] if isinstance(ending.code, int) else []
        raise
    except (KeyboardInterrupt, Exception):
        # An extension that is interrupted while it is imported raises an error of its own.
        if not interrupted:
            raise
        sys.exit(128 + signal.SIGINT)
    finally:
        gc.freeze()
        if handled:
            signal.signal(signal.SIGINT, signal.SIG_DFL)


if __name__ == "__main__":
    # Under Python's own name, a trace would take the recorder for a part of the service or for a neighbour.
    with contextlib.suppress(OSError), open("/proc/self/comm", "w") as name:  # noqa: PTH123
        name.write("bperf")
    main()
