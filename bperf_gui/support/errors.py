"""Failures that are expected. Each is shown as its one-line message, never as a traceback."""


class BperfError(Exception):
    """Bad input or usage. The message is one line that names the file and the cause."""


class LoadsUnclear(BperfError):
    """The traces' names do not say their loads, and the user can."""


class BadManifest(BperfError):
    """A `study.toml` cannot be understood."""


class Cancelled(Exception):
    """The user stopped the work."""
