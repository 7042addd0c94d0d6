"""The loop that the fuzzers of single files share."""

import os
import random
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from bperf_gui.support.errors import BperfError


def run_cases(read_one, seeds, scratch):
    """How often each outcome came. `read_one(chance, file)` spoils a file, and reads it as a trace."""
    outcomes = Counter()
    for seed in seeds:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        try:
            outcomes.update(read=1, warned=bool(read_one(random.Random(seed), folder / "case").warnings))
        except BperfError:
            outcomes["refused"] += 1
        except Exception as error:
            error.add_note(f"seed {seed}: {folder / 'case'}")
            raise
        shutil.rmtree(folder)
    return outcomes


def long_run(fuzz):
    os.environ["NUMBA_BOUNDSCHECK"] = "1"
    scratch = tempfile.mkdtemp()
    print(fuzz([Path(name).read_bytes() for name in sys.argv[2:]], range(int(sys.argv[1])), scratch))
    shutil.rmtree(scratch)
