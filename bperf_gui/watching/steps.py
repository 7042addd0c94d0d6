"""The heavy steps after a trigger. Each runs in a process of its own, at the lowest priority.

So the watcher stays small for weeks, and when memory runs out it is the step that is killed.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from bperf_gui.recording.tracers.tracer import last_line
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress

Result = TypeVar("Result")

_LOWEST_PRIORITY, _FIRST_TO_BE_KILLED = 19, "1000"
_BETWEEN_LOOKS_S = 0.2


def run_apart(step: Callable[[], Result], scratch: Path, progress: Progress) -> Result:
    """`step` and its result must pickle. Its temporary files are made in `scratch`."""
    with (
        tempfile.TemporaryDirectory(dir=scratch) as folder,
        tempfile.TemporaryFile(dir=folder) as answer,
        tempfile.TemporaryFile(dir=folder) as complaints,
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=answer,
            stderr=complaints,
            env=os.environ
            | {"TMPDIR": folder, "PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
            # Out of reach of Ctrl-C. A session of its own would get its own share of the CPUs, however nice.
            process_group=0,
        ) as process,
    ):
        assert process.stdin
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, process.pid, _LOWEST_PRIORITY)
            Path(f"/proc/{process.pid}/oom_score_adj").write_text(_FIRST_TO_BE_KILLED)
        try:
            with contextlib.suppress(BrokenPipeError):
                pickle.dump(step, process.stdin)
            while process.poll() is None:
                progress.check()
                time.sleep(_BETWEEN_LOOKS_S)
        finally:
            process.kill()
        for file in answer, complaints:
            file.seek(0)
        if process.returncode < 0:
            raise BperfError(f"it was ended by signal {-process.returncode}, perhaps for lack of memory")
        if process.returncode:
            raise BperfError(last_line(complaints.read().decode(errors="replace")) or "it failed")
        result: Result = pickle.load(answer)
        return result


def _end_with_the_watcher() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _main() -> None:
    with contextlib.suppress(OSError):  # Under the name python, it could be taken for the service.
        Path("/proc/self/comm").write_text("bperf")
    step: Callable[[], Any] = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_the_watcher, daemon=True).start()
    try:
        with contextlib.redirect_stdout(sys.stderr):
            result = step()
    except BperfError as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    sys.stdout.buffer.write(pickle.dumps(result))


if __name__ == "__main__":
    _main()
