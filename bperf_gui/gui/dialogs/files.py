"""Asks for files and folders, starting where the user last was."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QWidget

from bperf_gui.gui.model.settings import Settings


def ask_what_to_open(
    parent: QWidget,
    settings: Settings,
    title: str,
    mode: QFileDialog.FileMode,
    chosen: Callable[[list[Path]], None],
) -> None:
    dialog = _dialog(parent, settings, "open", title, chosen)
    dialog.setFileMode(mode)
    dialog.open()


def ask_where_to_save(
    parent: QWidget,
    settings: Settings,
    title: str,
    name: str,
    suffixes: Sequence[str],
    chosen: Callable[[Path], None],
) -> None:
    dialog = _dialog(parent, settings, "save", title, lambda files: chosen(files[0]))
    kinds = {f"{suffix.upper()} (*.{suffix})": suffix for suffix in suffixes}
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setNameFilters(list(kinds))
    dialog.setDefaultSuffix(suffixes[0])
    dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(kinds[kind]))
    dialog.selectFile(f"{name.replace('/', '-')}.{suffixes[0]}")
    dialog.open()


def _dialog(
    parent: QWidget, settings: Settings, purpose: str, title: str, chosen: Callable[[list[Path]], None]
) -> QFileDialog:
    last = settings.get("folders", {}).get(purpose)
    dialog = QFileDialog(parent, title, last if isinstance(last, str) else "")
    dialog.setViewMode(QFileDialog.ViewMode.List)
    dialog.resize(760, 480)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

    def accepted() -> None:
        if paths := [Path(name) for name in dialog.selectedFiles()]:
            settings.merge("folders", {purpose: str(paths[0].parent)})
            chosen(paths)

    dialog.accepted.connect(accepted)
    return dialog
