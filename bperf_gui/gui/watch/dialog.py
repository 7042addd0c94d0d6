"""Asks what to watch."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QFileDialog, QFormLayout, QLineEdit, QSpinBox, QWidget

from bperf_gui.gui.dialogs.base import Dialog
from bperf_gui.gui.dialogs.files import ask_what_to_open
from bperf_gui.gui.model.settings import Settings
from bperf_gui.gui.widgets.parts import button, label, row
from bperf_gui.recording.plan import LARGEST_BUFFER_MIB, Host, parse_host, split_command
from bperf_gui.support.errors import BperfError
from bperf_gui.watching.plan import WatchPlan

_FIELDS = {
    "run bperf watch under sudo": "give pkexec as the Machine",
    "--probe": "Probe",
    "--pressure 0": "switch pressure off",
    "--buffer-mib": "a ring (MiB) of",
    "--output": "folder",
    "--on": "Machine",
}


def in_form_words(message: str) -> str:
    """The watcher's messages name the command line's options."""
    return re.sub("|".join(map(re.escape, _FIELDS)), lambda found: _FIELDS[found[0]], message)


class WatchDialog(Dialog):
    def __init__(self, parent: QWidget, settings: Settings, start: Callable[[WatchPlan], None]) -> None:
        """`start` may raise BperfError."""
        super().__init__(parent, "Watch a service", "Watch")
        self._settings, self._start = settings, start
        self.machine = QLineEdit(
            placeholderText="This one. Or a command that gives root: ssh back sudo, or pkexec"
        )
        self.probe = QLineEdit(
            placeholderText="Optional: a URL or a command, such as http://localhost:8080/health"
        )
        self.process = QLineEdit(placeholderText="The one that serves most")
        self.container = QLineEdit(placeholderText="Any")
        self.output = QLineEdit(str(Path.home() / "bperf-snapshots"))
        self.pressure = QCheckBox("Also when the &kernel's pressure rises")
        self.pressure.setChecked(True)
        self.ring = QSpinBox(maximum=LARGEST_BUFFER_MIB, suffix=" MiB")
        self.ring.setSpecialValueText("automatic")
        self.keep = QSpinBox(minimum=1, maximum=10_000, value=WatchPlan.keep, suffix=" snapshots")
        form = QFormLayout()
        for text, field, others in (
            ("&Machine", self.machine, ()),
            ("P&rogram", self.process, _beside("&Container", self.container)),
            ("&Probe", self.probe, ()),
            (
                "",
                label(
                    "A snapshot is taken when the probe or the requests are far slower than usual.", "muted"
                ),
                (),
            ),
            ("", self.pressure, ()),
            ("Save &in", self.output, (button("&Browse…", self._browse),)),
            ("K&eep", self.keep, (*_beside("Ri&ng for each CPU", self.ring), None)),
        ):
            name = label(text)
            name.setBuddy(field)
            form.addRow(name, row(field, *others))
        self.lay_out(form, None, width=660)
        stored = settings.get("watch", {})
        for key, edit in self._remembered().items():
            if isinstance(stored.get(key), str):
                edit.setText(stored[key])
        self.machine.setFocus()

    def apply(self) -> None:
        if not (output := self.output.text().strip()):
            raise BperfError("Name a folder under Save in.")
        self._start(
            WatchPlan(
                Path(os.path.expanduser(output)),  # noqa: PTH111 (Path.expanduser raises for ~nobody)
                probe=self.probe.text().strip(),
                pressure=WatchPlan.pressure if self.pressure.isChecked() else 0,
                container=self.container.text().strip() or None,
                process=self.process.text().strip() or None,
                keep=self.keep.value(),
                buffer_mib=self.ring.value() or None,
                host=_host(self.machine.text().strip()),
            )
        )
        self._settings.merge("watch", {key: edit.text() for key, edit in self._remembered().items()})

    def complain(self, text: str) -> None:
        super().complain(in_form_words(text))

    def _remembered(self) -> dict[str, QLineEdit]:
        """Not the probe, which may hold a secret."""
        return {
            "machine": self.machine,
            "process": self.process,
            "container": self.container,
            "output": self.output,
        }

    def _browse(self) -> None:
        def use(folders: list[Path]) -> None:
            self.output.setText(str(folders[0]))

        ask_what_to_open(self, self._settings, "Where to keep snapshots", QFileDialog.FileMode.Directory, use)


def _beside(text: str, field: QWidget) -> tuple[QWidget, QWidget]:
    name = label(text)
    name.setBuddy(field)
    name.setIndent(10)
    return name, field


def _host(text: str) -> Host | None:
    """As `--on` takes it, or without a name."""
    if re.match(r"[\w.-]+=", text):
        return parse_host(text)
    return Host("Machine", split_command(text)) if text else None
