"""The states' colours stay apart for people who lack one kind of cone."""

from itertools import combinations

import numpy as np
import pytest

from bperf_gui.report.palette import PATH_STATES

# Linear RGB as it is seen (Machado, Oliveira and Fernandes, 2009, at full severity).
SEEN_AS = {
    "typical": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
PLAINLY_DIFFERENT = 15  # in CIELAB, where about 2 is just noticeable


def lab(colour, sight):
    linear = (np.array(list(bytes.fromhex(colour[1:]))) / 255) ** 2.2
    x, y, z = np.cbrt(TO_XYZ @ (SEEN_AS[sight] @ linear).clip(0, 1) / TO_XYZ.sum(axis=1))
    return np.array([116 * y, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("sight", SEEN_AS)
def test_no_two_states_look_alike(sight):
    seen = {state: lab(colour, sight) for state, colour in PATH_STATES.items()}
    alike = [
        (a, b) for a, b in combinations(seen, 2) if np.linalg.norm(seen[a] - seen[b]) < PLAINLY_DIFFERENT
    ]
    assert alike == []
