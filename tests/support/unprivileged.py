"""Lets file permissions count, even where the tests run as root."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

NOBODY = 65534


@contextlib.contextmanager
def open_folder():
    """Unlike `tmp_path`, one that any user can reach."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o755)
        try:
            yield Path(name)
        finally:
            subprocess.run(["chmod", "-R", "u+rwX", name], check=True)


@contextlib.contextmanager
def as_plain_user():
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)
