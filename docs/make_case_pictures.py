"""Makes the pictures of the worked cases from the bundled samples: `python docs/make_case_pictures.py`."""

from make_pictures import main, open_sample, save, show_me

from bperf_gui.gui.shell.window import MainWindow


def cases(window: MainWindow) -> None:
    open_sample(window, "gunicorn-few-workers")
    save(window, "case-workers")
    window.library.close_all()
    open_sample(window, "postgres-hot-row")
    show_me(window)
    save(window, "case-row")
    window.library.close_all()
    for name in "java-two-limits", "java-two-limits-fixed":
        open_sample(window, name)
    window.tabs.setCurrentWidget(window.tabs.compare)
    save(window, "case-monitor")


if __name__ == "__main__":
    main(cases)
