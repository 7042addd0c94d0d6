"""The Details panel: the facts of whatever is selected."""

from PySide6.QtCore import QSize, Qt, QUrl
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QTextBrowser, QVBoxLayout, QWidget

from bperf_gui.gui.details.page import TO_WAKER, DetailsSection, Page, as_html
from bperf_gui.gui.details.request import TIME_TITLE, request_page, wait_section
from bperf_gui.gui.details.selection import event_page, level_page, range_page, span_page, thread_page
from bperf_gui.gui.model.focus import Focus, OpenLevel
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
        self.text.anchorClicked.connect(self._follow_link)
        self.worker.failed.connect(self._on_failure)
        self.forget()

    def sizeHint(self) -> QSize:
        return QSize(260, 400)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self.recolour()

    def forget(self) -> None:
        self._request = None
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
        self._show(self._selected_pages(level) or [level_page(level.run)])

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
            pages.append(range_page(behaviour, *stretch))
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
        if link.toString() == TO_WAKER:
            self.focus.go_to_waker()
        else:
            self.focus.amend(thread=int(link.toString()), span=None, event=None)
