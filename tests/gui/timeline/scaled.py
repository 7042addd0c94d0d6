"""Run at some scale factor, which Qt fixes at its start. Prints where one instant is drawn in each track."""

import json
import sys
from pathlib import Path

from PySide6.QtWidgets import QApplication

from bperf_gui.gui.model.focus import OpenLevel, Selection
from bperf_gui.gui.timeline.bar_styles import IN_CALL, STATES, chosen, fill_of
from bperf_gui.study.study import Options, Study
from bperf_gui.support.progress import Progress
from bperf_gui.tables.requests import PathState
from bperf_gui.tables.state import State
from tests.gui.timeline.driver import Driver, like, pixels

application = QApplication([])
study = Study([Path(sys.argv[1])], Options(with_events=True), Progress())
run = study.analyse(Progress()).runs[0]
driver = Driver([OpenLevel(run, study.behaviour(run, Progress()))], size=(851, 603))
driver.unfold("waits")
view, colours, ratio = driver.view, driver.theme.colours, driver.view.devicePixelRatio()

row = driver.longest_wait(10)
while driver.trace.spans.rows["state"][row] != State.RUNNING:
    row += 1
thread, start = int(driver.trace.spans.rows["thread"][row]), int(driver.trace.spans.rows["start"][row])
driver.focus.set_view(start - 700, start + 900)
driver.focus.select(Selection(thread=thread))


def first_column(image, top, height, *bar_styles):
    """Of the whole view, within these lines."""
    part = image[round(top * ratio) : round((top + height) * ratio), round(driver.scene.names_px * ratio) :]
    return int((sum(like(part, colour, 0) for colour in bar_styles).mean(axis=0) > 0.1).argmax())


def top_of(track):
    return track.mapTo(view, track.rect().topLeft()).y()


image, (threads, path, resources) = pixels(view), map(driver.tracks.get, ("threads", "path", "resources"))
running = STATES[PathState.RUNNING].colour, STATES[PathState.INTERRUPTED].colour, IN_CALL.colour
cpu_row = 1 + 2 * int(driver.trace.spans.rows["cpu"][row])
borders = [
    first_column(image, top_of(threads) + driver.row_of(thread) - 5, 10, *running),
    first_column(image, top_of(path) + path.place(0)[0], path.row_px, *running),
    first_column(
        image, top_of(resources) + resources.row_top(cpu_row), 10, fill_of(chosen(colours), colours)
    ),
]
driver.focus.amend(cursor=start)
image = pixels(view)
cursors = [
    first_column(image, top_of(track) + track.height() - 2, 1, colours.text) for track in view.stack.unfolded
]
clicked = []
for side in -1.5, 1.5:
    driver.click(threads, driver.x(start) + side, driver.row_of(thread))
    clicked.append(driver.selection.span)
print(
    json.dumps(
        {"ratio": ratio, "borders": borders, "cursors": cursors, "clicked": clicked, "under": [row - 1, row]}
    )
)
