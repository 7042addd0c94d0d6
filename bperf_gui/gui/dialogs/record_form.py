"""The fields of File > Record."""

import itertools
import os
import re
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QLabel,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from bperf_gui.gui.dialogs.files import ask_what_to_open
from bperf_gui.gui.model.settings import Settings
from bperf_gui.gui.widgets.parts import button, label, row
from bperf_gui.recording.auto_loads import parse_ramp
from bperf_gui.recording.plan import (
    LARGEST_BUFFER_MIB,
    TRACER_NAMES,
    RecordingPlan,
    split_command,
)
from bperf_gui.support.errors import BperfError

_ANY_TRACER = "The first that works"
_FIELDS = {
    "give it after --, or give a --duration": "type it under Command, or set a Time limit",
    "--duration": "Recording with no command",
    "--output": "folder",
    "--loads": "Loads",
    "--repeats": "Runs at each load",
    "--server-port": "Port",
    "--server": "Server",
    "--tracer": "the tracer",
    "--buffer-mib": "a buffer (MiB) of",
    "--user-space-only": "Leaving the kernel out",
    "--names": "Naming endpoints and queries",
    "--stacks": "Recording whole call stacks",
    "--malloc": "malloc",
    "--functions": "functions",
    "--user-event": "own events",
}


def in_form_words(message: str) -> str:
    """The recorder's messages name the command line's options."""
    return re.sub("|".join(map(re.escape, _FIELDS)), lambda found: _FIELDS[found[0]], message)


def _line(placeholder: str, text: str = "") -> QLineEdit:
    return QLineEdit(text, placeholderText=placeholder)


def _count(least: int, most: int, at_least: str = "", suffix: str = "") -> QSpinBox:
    box = QSpinBox(minimum=least, maximum=most, suffix=suffix)
    box.setSpecialValueText(at_least)
    box.setMinimumWidth(96)
    return box


def _beside(text: str, field: QWidget) -> tuple[QWidget, QWidget]:
    name = label(text)
    name.setBuddy(field)
    name.setIndent(10)
    return name, field


class RecordForm(QWidget):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self.command = _line("Such as: ab -c {load} -n 2000 http://localhost:8080/")
        self.loads = _line("1, 2, 4, 8, or auto", "1, 2, 4, 8")
        self.output = _line("A new folder")
        self.server = _line("Optional: started first, and stopped last")
        self.port = _count(0, 65535, "none")
        self.repeats, self.warm_up = _count(1, 100), _count(0, 100)
        self.time_limit = _count(0, 86400, "none", " s")
        self.tracer = QComboBox()
        self.tracer.addItems([_ANY_TRACER, *TRACER_NAMES])
        self.buffer = _count(0, LARGEST_BUFFER_MIB, "automatic", " MiB")
        self.stacks = QCheckBox("Whole c&all stacks (perf)")
        self.stacks.setToolTip("Names the code in which requests wait. It makes the traces larger.")
        self.names = QCheckBox("E&ndpoints and queries")
        self.names.setToolTip("Names them from the messages that pass. No value, header or body is kept.")
        self.malloc, self.functions = QCheckBox("&malloc and free"), QCheckBox("F&unctions")
        self.functions.setToolTip("Of a program built with -finstrument-functions")
        self.user_events = _line("Own events, such as shop:*")
        self.user_events.setAccessibleName("The program's own events")
        self.user_space_only = QCheckBox("Leave the &kernel out (needs no root)")
        self._lay_out()
        self._restore(settings.get("record", {}))

    def _lay_out(self) -> None:
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        hint = (
            "Runs once for each load, with {load} filled in. No shell sees it: quotes only group words.\n"
            "To record what is running anyway, leave it empty and set a time limit."
        )
        lines: list[tuple[str, tuple[QWidget | None, ...]]] = [
            ("&Command", (self.command,)),
            ("", (label(hint, "muted"),)),
            (
                "&Loads",
                (self.loads, label("“auto” doubles the load until throughput stops following.", "muted")),
            ),
            ("Save &in", (self.output, button("&Browse…", self._browse))),
            ("&Server", (self.server, *_beside("&Port", self.port))),
            (
                "&Runs at each load",
                (
                    self.repeats,
                    *_beside("&Warm-up runs", self.warm_up),
                    *_beside("Tim&e limit", self.time_limit),
                    None,
                ),
            ),
            ("&Tracer", (self.tracer, *_beside("Bu&ffer for each CPU", self.buffer), None)),
            ("", (self.stacks, self.names, None)),
            ("User space (LTTng)", (self.malloc, self.functions, self.user_events)),
            ("", (self.user_space_only,)),
        ]
        for text, parts in lines:
            name = label(text)
            if parts[0]:
                name.setBuddy(parts[0])
            form.addRow(name, row(*parts))
        fields = [part for _, parts in lines for part in parts if part and not isinstance(part, QLabel)]
        for first, second in itertools.pairwise(fields):
            QWidget.setTabOrder(first, second)

    def plan(self) -> RecordingPlan:
        if not (output := self.output.text().strip()):
            raise BperfError("Name a new folder under Save in.")
        command, seconds = split_command(self.command.text()), self.time_limit.value() or None
        loads, auto_loads = parse_ramp(self.loads.text() if command else "")
        return RecordingPlan(
            loads=loads,
            auto_loads=auto_loads,
            output=Path(os.path.expanduser(output)),  # noqa: PTH111 (Path.expanduser raises for ~nobody)
            command=command,
            tracer=self.tracer.currentText() if self.tracer.currentIndex() else None,
            repeats=self.repeats.value(),
            warm_up=self.warm_up.value(),
            time_limit=seconds if command else None,
            duration=None if command else seconds,
            server=split_command(self.server.text()),
            server_port=self.port.value() or None,
            stacks=self.stacks.isChecked() or None,
            names=self.names.isChecked(),
            malloc=self.malloc.isChecked(),
            functions=self.functions.isChecked(),
            user_events=tuple(self.user_events.text().replace(",", " ").split()),
            user_space_only=self.user_space_only.isChecked(),
            buffer_mib=self.buffer.value() or None,
        )

    def remember(self) -> None:
        """The next recording, after a fix, should be made the same way."""
        self._settings.merge("record", {name: field.property(key) for name, field, key in self._kept()})

    def _kept(self) -> list[tuple[str, QWidget, str]]:
        names = {
            "text": ("command", "loads", "output", "server", "user_events"),
            "value": ("port", "repeats", "warm_up", "time_limit", "buffer"),
            "checked": ("stacks", "names", "malloc", "functions", "user_space_only"),
            "currentText": ("tracer",),
        }
        return [(name, getattr(self, name), key) for key, some in names.items() for name in some]

    def _restore(self, stored: dict[str, Any]) -> None:
        for name, field, key in self._kept():
            value = stored.get(name)
            if type(value) is type(field.property(key)) and not (isinstance(value, int) and abs(value) >> 31):
                field.setProperty(key, value)
        self.output.setText(str(_unused(Path(self.output.text() or Path.home() / "bperf-study"))))

    def _browse(self) -> None:
        def use(folders: list[Path]) -> None:
            self.output.setText(str(_unused(folders[0] / "bperf-study")))

        ask_what_to_open(self, self._settings, "Where to make the study", QFileDialog.FileMode.Directory, use)


def _unused(folder: Path) -> Path:
    stem = re.sub(r"-\d+$", "", folder.name)
    numbered = (folder.parent / f"{stem}-{number}" for number in itertools.count(2))
    return next(
        candidate for candidate in itertools.chain([folder], numbered) if not os.path.lexists(candidate)
    )
