"""Asks for files and folders, starting where the user last was."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QLineEdit, QWidget

from bperf_gui.gui.model.settings import Settings


class _OpenDialog(QFileDialog):
    """Opens just what its line of text names. Qt's own modes take either files or folders."""

    def __init__(self, parent: QWidget, title: str, folder: str) -> None:
        super().__init__(parent, title, folder, options=QFileDialog.Option.DontUseNativeDialog)
        line = self.findChild(QLineEdit, "fileNameEdit")
        assert line
        self._line = line
        self.currentChanged.connect(self._name_folder)
        self.directoryEntered.connect(line.clear)

    def selectedFiles(self) -> list[str]:
        named = self.directory().absoluteFilePath(
            re.sub("^~(?=/|$)", lambda _: str(Path.home()), self._line.text())
        )
        return [os.path.normpath(named)] if os.access(named, os.F_OK) else super().selectedFiles()

    def accept(self) -> None:
        if self.fileMode() != QFileDialog.FileMode.AnyFile:
            super().accept()
        elif self.selectedFiles():
            QDialog.accept(self)

    def _name_folder(self, path: str) -> None:
        if self.fileMode() == QFileDialog.FileMode.AnyFile and path and not self._line.hasFocus():
            self._line.setText(Path(path).name)


def ask_what_to_open(
    parent: QWidget,
    settings: Settings,
    title: str,
    mode: QFileDialog.FileMode,
    chosen: Callable[[list[Path]], None],
) -> None:
    """In the mode `Directory`, a file can be chosen too."""
    dialog = _dialog(parent, settings, "open", title, chosen, _OpenDialog)
    dialog.setFileMode(QFileDialog.FileMode.AnyFile if mode == QFileDialog.FileMode.Directory else mode)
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
    parent: QWidget,
    settings: Settings,
    purpose: str,
    title: str,
    chosen: Callable[[list[Path]], None],
    kind: Callable[[QWidget, str, str], QFileDialog] = QFileDialog,
) -> QFileDialog:
    last = settings.get("folders", {}).get(purpose)
    dialog = kind(parent, title, last if isinstance(last, str) else "")
    dialog.setViewMode(QFileDialog.ViewMode.List)
    dialog.resize(760, 480)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

    def accepted() -> None:
        if paths := [Path(name) for name in dialog.selectedFiles()]:
            settings.merge("folders", {purpose: str(paths[0].parent)})
            chosen(paths)

    dialog.accepted.connect(accepted)
    return dialog
