"""What can be wrong with a CTF trace's metadata."""

from bperf_gui.support.errors import BperfError


class UnsupportedLayout(BperfError):
    """The metadata may be valid, but the compiled decoder cannot follow it. babeltrace2 perhaps can."""


class BadMetadata(Exception):
    """The cause alone: whoever knows the file turns it into a `BperfError`."""


class Unsupported(BadMetadata):
    """The same for an `UnsupportedLayout`."""
