"""The Details panel: the facts of whatever is selected."""

from collections.abc import Callable

from PySide6.QtCore import QSize, Qt, QUrl
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QTextBrowser, QVBoxLayout, QWidget

from bperf_gui.gui.details.page import TO_WAKER, DetailsSection, Page, as_html
from bperf_gui.gui.details.request import TIME_TITLE, request_page, wait_section
from bperf_gui.gui.details.selection import event_page, level_page, range_page, span_page, thread_page
from bperf_gui.gui.details.stretches import FORGET, KEEP, TO_FLAME, stretch_sections, while_counting
from bperf_gui.gui.model.background import Background
from bperf_gui.gui.model.focus import Focus, Marked, OpenLevel
from bperf_gui.gui.tables.panel import NO_LEVEL, Panel
from bperf_gui.gui.widgets.theme import Theme


class DetailsPanel(Panel):
    def __init__(self, focus: Focus, theme: Theme, parent: QWidget | None = None) -> None:
        super().__init__(focus, theme, parent)
        self.text = QTextBrowser(self, openLinks=False)
        self.text.setAccessibleName("Details")
        self.text.setFrameShape(QFrame.Shape.NoFrame)
        self.text.document().setDocumentMargin(8)
        self.text.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.text)
        self._pages: list[Page] = []
        self._request: tuple[int, Page] | None = None
        self._ranges: tuple[Marked, Marked | None] | None = None
        self._compared: list[DetailsSection] = []
        """Of those two: the selected range and the baseline."""
        self._comparer = Background(self)
        self._comparer.failed.connect(self._comparison_failed)
        self.text.anchorClicked.connect(self._follow_link)
        self.worker.failed.connect(self._on_failure)
        self.forget()

    def sizeHint(self) -> QSize:
        return QSize(260, 400)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self.recolour()

    def forget(self) -> None:
        self._comparer.cancel()
        self._request, self._ranges, self._compared = None, None, []
        self._show([Page("", NO_LEVEL, [])])

    def follow(self) -> None:
        if not (level := self.focus.level):
            return
        selection, behaviour = self.focus.selection, level.behaviour
        if selection.request is None:
            self.worker.cancel()
            self._request = None
        elif not self._request or self._request[0] != selection.request:
            row = selection.request
            self._request = row, request_page(behaviour, row, DetailsSection(TIME_TITLE, remark="Counting…"))
            self.worker.start(lambda _: wait_section(behaviour, row), self._add_waits)
        self._follow_ranges()
        self._show(self._selected_pages(level) or [self._level_page(level)])

    def _follow_ranges(self) -> None:
        chosen, baseline = self.focus.marked, self.focus.baseline
        ranges = (chosen, baseline) if chosen and len(chosen.level.behaviour.requests) else None
        if ranges != self._ranges:
            self._comparer.cancel()
            self._ranges, self._compared = ranges, while_counting(baseline) if ranges else []
            if ranges:
                self._comparer.start(lambda _: stretch_sections(*ranges), self._add_comparison)

    def _add_comparison(self, sections: list[DetailsSection]) -> None:
        self._compared = sections
        self.refresh()

    def _comparison_failed(self, message: str) -> None:
        self._add_comparison([self._compared[0]._replace(remark=message)])

    def _level_page(self, level: OpenLevel) -> Page:
        page = level_page(level.run)
        if not self.focus.baseline:
            return page
        hint = DetailsSection(
            "A baseline is kept", remark="Select a range, at any load, to compare it.", links=[FORGET]
        )
        return page._replace(sections=[hint, *page.sections])

    def recolour(self) -> None:
        self._draw(self.text.verticalScrollBar().value())

    def _selected_pages(self, level: OpenLevel) -> list[Page]:
        """The narrowest part of the selection first."""
        selection, behaviour, pages = self.focus.selection, level.behaviour, []
        stretch = (min(selection.range), max(selection.range)) if selection.range else None
        server = None if selection.request is None else behaviour.requests["thread"][selection.request]
        if selection.event is not None:
            pages.append(event_page(level.trace, selection.event))
        elif selection.span is not None:
            pages.append(span_page(level.trace, selection.span))
        elif selection.thread is not None and selection.thread != server:
            pages.append(thread_page(behaviour, selection.thread, stretch))
        if stretch:
            page = range_page(behaviour, *stretch)
            pages.append(page._replace(sections=[*self._compared, *page.sections]))
        return [*pages, self._request[1]] if self._request else pages

    def _add_waits(self, waits: DetailsSection) -> None:
        assert self._request
        row, page = self._request
        sections = [waits if section.title == TIME_TITLE else section for section in page.sections]
        self._request = row, page._replace(sections=sections)
        if self._pages[-1] is page:
            self._show([*self._pages[:-1], self._request[1]])

    def _on_failure(self, message: str) -> None:
        self._add_waits(DetailsSection(TIME_TITLE, remark=message))

    def _show(self, pages: list[Page]) -> None:
        before, self._pages = self._pages, pages
        if pages != before:
            same_subject = before and before[0].title == pages[0].title
            self._draw(self.text.verticalScrollBar().value() if same_subject else 0)

    def _draw(self, scrolled: int) -> None:
        bar, margin = self.text.verticalScrollBar(), int(self.text.document().documentMargin())
        room = self.width() - bar.sizeHint().width() - 2 * margin
        self.text.setHtml(as_html(self._pages, self.theme.colours, self.text.fontMetrics(), room))
        self.text.verticalScrollBar().setValue(scrolled)

    def _follow_link(self, link: QUrl) -> None:
        actions: dict[str, Callable[[], object]] = {
            TO_WAKER: self.focus.go_to_waker,
            KEEP.target: self.focus.keep_baseline,
            FORGET.target: self.focus.forget_baseline,
            TO_FLAME.target: self.focus.growth_wanted.emit,
        }
        if action := actions.get(link.toString()):
            action()
        else:
            self.focus.amend(thread=int(link.toString()), span=None, event=None)
