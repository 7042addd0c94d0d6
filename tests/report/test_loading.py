import subprocess
import sys

WATCHED = """
import sys, threading
from bperf_gui.report.pdf.loading import load_in_background

class Finders(list):
    def remove(self, finder):
        print(threading.current_thread().name)
        super().remove(finder)

sys.meta_path = Finders(sys.meta_path)
load_in_background()
for thread in threading.enumerate()[1:]:
    thread.join()
"""


def test_no_import_finder_is_removed_in_the_background():
    """An import that is under way in another thread would skip the next finder, and fail."""
    done = subprocess.run([sys.executable, "-c", WATCHED], capture_output=True, text=True, check=True)
    assert (set(done.stdout.split()), done.stderr) == ({"MainThread"}, "")
