"""Keeps what the load tester wrote in the study's `results/`, reduced so that it holds no secret."""

import contextlib
from pathlib import Path

from bperf_gui.inputs.file_names import RESULTS
from bperf_gui.recording.folder import StudyFolder
from bperf_gui.recording.plan import RESULTS_MARK
from bperf_gui.results.documents import as_document
from bperf_gui.results.model import OF_NO_USE, Unreadable
from bperf_gui.results.reading import NoResults, joined, read_summary_in
from bperf_gui.results.reducing import reduce_table
from bperf_gui.results.text import Text, opened, opened_from
from bperf_gui.support.progress import Progress

_LOCUST_ENDINGS = ("_stats.csv", "_failures.csv")


class ResultsKeeper:
    """Of one run of the command. The tester's own files lie among the logs, outside the study."""

    def __init__(self, folder: StudyFolder, name: str, title: str = "") -> None:
        self._folder, self._name, self.title = folder, name, title or name
        self.file = folder.logs / f"{name}.log"
        """What `{results}` stands for."""
        with folder.workload_log.open("ab") as log:
            log.write(f"# {self.title}\n".encode())
            self._output_start = log.tell()

    def _written(self) -> list[Path]:
        """Locust adds endings of its own to the name."""
        return sorted(file for file in self._folder.logs.glob(f"{self.file.name}*") if not file.is_symlink())

    def _output(self, progress: Progress) -> contextlib.AbstractContextManager[Text]:
        return opened_from(self._folder.workload_log, self._output_start, progress)

    def discard(self) -> None:
        """After a warm-up, as JMeter and h2load add to a file that exists."""
        for file in self._written():
            with contextlib.suppress(OSError):
                file.unlink()

    def has_summary(self) -> bool:
        """Whether the tester ran to its end. Locust and k6 exit with an error if requests failed."""
        with contextlib.suppress(Unreadable), self._output(Progress()) as text:
            return bool(read_summary_in(text))
        return False

    def keep(self, is_asked_for: bool, progress: Progress) -> list[str]:
        """Returns warnings. A file that cannot be reduced stays among the logs."""
        files = [file for file in self._written() if not OF_NO_USE.search(file.name)]
        warnings, summaries = [], []
        if is_asked_for and not files:
            warnings.append(f"{self._name}: the command wrote nothing to {RESULTS_MARK}")
        for file in [*files, None]:
            ending = file.name.removeprefix(self.file.name) if file else ""
            try:
                with opened(file, progress) if file else self._output(progress) as text:
                    draft = self._folder.unfinished(f"{self._name}.csv")
                    if reduce_table(text, draft):
                        draft.rename(self._in_study(ending if ending in _LOCUST_ENDINGS else ".csv"))
                    else:
                        summaries.append(read_summary_in(text))
            except Unreadable as cause:
                if file or not isinstance(cause, NoResults):  # A workload need not be a load tester.
                    what = f"wrote to {RESULTS_MARK}" if file else "printed"
                    warnings.append(f"{self._name}: the study lacks what the command {what}, as {cause}")
        if summary := joined(summaries):
            self._in_study(".json").write_text(as_document(summary), encoding="utf-8")
        return warnings

    def _in_study(self, ending: str) -> Path:
        (folder := self._folder.path / RESULTS).mkdir(exist_ok=True)
        return folder / f"{self._name}{ending}"
