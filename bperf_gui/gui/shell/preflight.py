"""Looks for what Qt needs before Qt does, as it aborts where a library or the display is missing."""

import ctypes
import importlib
import os
from pathlib import Path

from bperf_gui.support.errors import BperfError

# Each library with its package in Debian and Ubuntu.
QT_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libX11.so.6": "libx11-6",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxkbcommon.so.0": "libxkbcommon0",
}
X11_LIBRARIES = {
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}
WAYLAND_LIBRARIES = {
    "libwayland-client.so.0": "libwayland-client0",
    "libwayland-cursor.so.0": "libwayland-cursor0",
}
_WITHOUT_WINDOW = "`bperf analyze STUDY --pdf FILE` needs no display"


def check_desktop() -> None:
    """Raises BperfError, with what to do, unless a window can be opened."""
    asked = [name.partition(":")[0] for name in os.environ.get("QT_QPA_PLATFORM", "").split(";") if name]
    platforms = asked or (["wayland", "xcb"] if os.environ.get("WAYLAND_DISPLAY") else ["xcb"])
    obstacles = [_obstacle(platform) for platform in platforms]
    if all(obstacles):
        raise BperfError(obstacles[-1] if os.environ.get("DISPLAY") else obstacles[0])
    try:
        importlib.import_module("PySide6.QtWidgets")
    except ImportError as error:
        cause = " ".join(str(error).split())
        raise BperfError(
            f"Qt cannot be loaded ({cause}); install what it names, or run "
            "`pip install --force-reinstall PySide6-Essentials`"
        ) from None


def _obstacle(platform: str) -> str | None:
    if platform == "xcb":
        display = os.environ.get("DISPLAY")
        if not display:
            return f"there is no display for the window (DISPLAY is not set); use `ssh -X`; {_WITHOUT_WINDOW}"
        return _lacking(QT_LIBRARIES | X11_LIBRARIES) or (None if _x11_answers() else _unreachable(display))
    if platform.startswith("wayland"):
        socket = Path(
            os.environ.get("XDG_RUNTIME_DIR", "/"), os.environ.get("WAYLAND_DISPLAY") or "wayland-0"
        )
        there = os.path.exists(socket) or "WAYLAND_SOCKET" in os.environ  # noqa: PTH110 (Path.exists may raise)
        return _lacking(QT_LIBRARIES | WAYLAND_LIBRARIES) if there else _unreachable(socket.name)
    return _lacking(QT_LIBRARIES) or _unknown_platform(platform)


def _unknown_platform(platform: str) -> str | None:
    if platform in ("offscreen", "minimal", "minimalegl", "vnc", "eglfs", "linuxfb", "vkkhrdisplay"):
        return None
    return f"Qt has no platform {platform!r}; unset QT_QPA_PLATFORM"


def _unreachable(display: str) -> str:
    return f"the display {display!r} does not answer, or does not let this user in; {_WITHOUT_WINDOW}"


def _lacking(libraries: dict[str, str]) -> str | None:
    missing = [name for name in libraries if not _loads(name)]
    if not missing:
        return None
    packages = " ".join(libraries[name] for name in missing)
    return f"the window needs {', '.join(missing)}; on Debian or Ubuntu: sudo apt install {packages}"


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _x11_answers() -> bool:
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = xcb.xcb_connect(None, None)
    # Keep it open: an X server resets when its last client leaves, and may then refuse Qt.
    return not xcb.xcb_connection_has_error(ctypes.c_void_p(connection))
