import itertools

import pytest

from bperf_gui.inference.findings.waterfall import waterfall


@pytest.mark.parametrize("name", ["three-tiers-hot-row", "node-sync", "olb"])
def test_the_pieces_of_all_rows_tile_the_request_and_agree_with_its_account(open_levels, name):
    behaviour = open_levels(name)[-1].behaviour
    for row in range(len(behaviour.requests)):
        pieces = sorted(piece for one in waterfall(behaviour, row) for piece in one.pieces)
        assert (pieces[0].start_ns, pieces[-1].end_ns) == behaviour.life(row)
        assert all(one.end_ns == after.start_ns for one, after in itertools.pairwise(pieces))
        resource = max(pieces, key=lambda piece: piece.end_ns - piece.start_ns).resource
        own = sum(piece.end_ns - piece.start_ns for piece in pieces if piece.resource == resource)
        assert own == behaviour.account.by_request(resource)[row]


def hover_longest(driver, place):
    track = driver.tracks["calls"]
    piece = max(track.shown.rows[place].pieces, key=lambda one: one.end_ns - one.start_ns)
    at = driver.x((piece.start_ns + piece.end_ns) // 2), track.row_top(place) + track.row_px // 2
    return driver.hover(track, *at), at


def test_selecting_a_request_shows_its_tiers_and_a_click_goes_to_the_wait(timeline_of, open_levels):
    driver = timeline_of(open_levels("three-tiers-hot-row")[-1])
    track = driver.tracks["calls"]
    assert not track.isVisible()
    driver.follow_link(driver.tracks["path"], "Show the slowest")

    assert [(row.program, row.depth) for row in track.shown.rows] == [
        ("nginx", 0),
        ("gunicorn", 1),
        ("postgres", 2),
    ]
    words, at = hover_longest(driver, 2)
    assert "waiting for a lock" in words
    driver.click(track, *at)
    assert driver.trace.thread_names[driver.trace.spans.rows["thread"][driver.selection.span]] == "postgres"
    assert driver.selection.request is not None


def test_the_wait_in_the_socket_is_part_of_it(timeline_of, open_levels):
    driver = timeline_of(open_levels("node-sync")[-1])
    driver.follow_link(driver.tracks["path"], "Show the slowest")
    assert "in the socket, waiting for a free thread" in hover_longest(driver, 0)[0]


def test_a_guessed_call_says_so(timeline_of, open_levels, monkeypatch):
    level = open_levels("three-tiers-hot-row")[-1]
    trips = level.behaviour.service.round_trips
    guessed = trips.rows.copy()
    guessed["guessed"] = True
    monkeypatch.setattr(level.behaviour.service, "round_trips", type(trips)(guessed, trips.offsets))
    driver = timeline_of(level)
    driver.follow_link(driver.tracks["path"], "Show the slowest")
    assert driver.tracks["calls"].shown.rows[2].label == "postgres ?"
    assert "only their order says" in hover_longest(driver, 2)[0]
