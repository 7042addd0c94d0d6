"""File > Record: runs a workload under a tracer, once for each load."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from bperf_gui.gui.dialogs.base import Dialog
from bperf_gui.gui.dialogs.record_form import RecordForm, in_form_words
from bperf_gui.gui.model.jobs import Job, Jobs
from bperf_gui.gui.model.settings import Settings
from bperf_gui.gui.widgets.messages import JobBar
from bperf_gui.gui.widgets.parts import OneLine, button, column, label, panel
from bperf_gui.recording.run import Recording, RecordingCancelled, RecordingFailed, record
from bperf_gui.recording.tracers.doctor import TRACERS, diagnose
from bperf_gui.recording.tracers.tracer import Diagnosis
from bperf_gui.support.units import printable


class RecordDialog(Dialog):
    recorded = Signal(object)

    def __init__(self, parent: QWidget, jobs: Jobs, settings: Settings) -> None:
        super().__init__(parent, "Record a study", "Record")
        self._jobs = jobs
        self._job: Job | None = None
        self._kept: Recording | None = None
        self.form = RecordForm(settings)
        self.tracers = label("Looking for tracers…", wrap=True)
        self.doing = OneLine(role="muted")
        bar = JobBar(lambda: self._job)
        bar.ticked.connect(self._describe)
        self._progress = panel(column(bar, self.doing))
        self._progress.hide()
        self.open_kept_button = button("&Open what was recorded", self._open_kept)
        self.open_kept_button.hide()
        doctor = panel(column(self.tracers, margin=9), "advice")
        self.lay_out(self.form, doctor, self._progress, None, width=720, extra=(self.open_kept_button,))
        self.form.command.setFocus()
        self._doctor = jobs.start("Looking for tracers", lambda _: diagnose(), self._diagnosed)

    def apply(self) -> None:
        plan = self.form.plan()
        self.form.remember()
        self._set_job(self._jobs.start("Recording", lambda job: record(plan, job.progress), self._ended))
        self.complain("")
        self.open_kept_button.hide()

    def conclude(self) -> None:
        """It stays open while it records."""

    def complain(self, text: str) -> None:
        super().complain(in_form_words(text))

    def reject(self) -> None:
        if self._job:
            self._job.progress.cancel()
        else:
            super().reject()

    def done(self, result: int) -> None:
        self._doctor.progress.cancel()
        super().done(result)

    def _set_job(self, job: Job | None) -> None:
        self._job = job
        self.form.setEnabled(not job)
        self.ok_button.setEnabled(not job)
        self._progress.setVisible(bool(job))

    def _describe(self, job: Job) -> None:
        self.doing.setText("Stopping, and cleaning up" if job.progress.cancelled else printable(job.doing))

    def _diagnosed(self, job: Job) -> None:
        if not job.progress.cancelled:
            self.tracers.setText(job.failure or _advice(job.result))
            self.adjustSize()

    def _ended(self, job: Job) -> None:
        self._set_job(None)
        if not job.error:
            self._kept = job.result
            self._open_kept()
            return
        self.complain(job.failure or f"Stopped: {job.error}.")
        if isinstance(job.error, RecordingFailed | RecordingCancelled) and job.error.recording.levels:
            self._kept = job.error.recording
            self.open_kept_button.show()

    def _open_kept(self) -> None:
        self.recorded.emit(self._kept)
        self.accept()


def _advice(diagnoses: list[Diagnosis]) -> str:
    ready = [diagnosis.name for diagnosis in diagnoses if diagnosis.works and diagnosis.name in TRACERS]
    lines = [f"Ready to record with {', '.join(ready)}." if ready else "No kernel tracer works here yet."]
    lacking = [
        diagnosis
        for diagnosis in diagnoses
        if not diagnosis.works and not (ready and diagnosis.name in TRACERS)
    ]
    return "\n".join(
        lines
        + [printable(f"{diagnosis.name}: {diagnosis.detail}; {diagnosis.remedy}") for diagnosis in lacking]
    )
