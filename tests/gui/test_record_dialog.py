"""File > Record, on a machine whose tracers are fakes."""

import shlex

import pytest

from bperf_gui.recording.tracers.doctor import diagnose
from tests.gui.user import words
from tests.recording.fakes import FakeMachine, write


@pytest.fixture
def fake(tmp_path, monkeypatch):
    for variable in "SUDO_UID", "SUDO_GID", "PKEXEC_UID":
        monkeypatch.delenv(variable, raising=False)
    return FakeMachine(tmp_path / "machine", monkeypatch)


def fill_in(user, output, *command, loads="1, 2"):
    user.press("Ctrl+R")
    dialog = user.dialog()
    user.settle()
    for edit, text in (
        (dialog.form.command, shlex.join(command)),
        (dialog.form.loads, loads),
        (dialog.form.output, output),
    ):
        user.type(edit, text)
    return dialog


def test_a_recording_opens_as_a_study_and_no_shell_sees_the_command(fake, user, sample, tmp_path):
    # The workload puts a real trace where the fake tracer has left its own.
    script = 'to=$(cat "$FAKE"/sessions/*); rm -r "$to/kernel"; echo "$3"; '
    script += '/bin/cp -r "$2/load-$(($1 == 3 ? 4 : $1))/." "$to"'
    study, odd = tmp_path / "shop", "$HOME; `id` *"
    dialog = fill_in(user, study, "sh", "-c", script, "sh", "{load}", str(sample("olb")), odd, loads="auto")
    assert "Ready to record with lttng" in words(dialog)

    user.push("Record", dialog)
    user.settle()

    assert "One-Lane Bridge" in words(user.tabs.trends)
    assert [level.load for level in user.library.analysis.levels] == [1, 2, 3, 4]
    (log,) = fake.root.glob("scratch/bperf-logs-*/workload.log")
    assert str(log.parent) in words(user.window.messages)
    assert odd in log.read_text() and fake.leftovers() == []
    user.press("Ctrl+R")
    form = user.dialog().form
    assert (form.loads.text(), form.output.text()) == ("auto", f"{study}-2")


@pytest.mark.parametrize("how", ["Cancel", "quit"])
def test_stopping_keeps_the_finished_levels_and_leaves_nothing_running(fake, user, tmp_path, how):
    script = '[ "$1" = 1 ] || { echo $$ >"$FAKE/load-pid"; exec sleep 600; }'
    dialog = fill_in(user, tmp_path / "shop", "sh", "-c", script, "sh", "{load}")
    user.push("Record", dialog)
    user.wait_until(lambda: (fake.root / "load-pid").exists() and "Recording load-2" in words(dialog))

    if how == "quit":
        user.window.close()
    else:
        user.push("Cancel", dialog)
        user.settle()
        assert "Stopped: load-1 kept in" in words(dialog) and dialog.open_kept_button.isVisible()

    assert fake.leftovers() == [] and [one.name for one in tmp_path.glob("shop/load-*")] == ["load-1"]


def test_mistakes_are_told_in_the_form_s_words(fake, user, tmp_path):
    dialog = fill_in(user, write(tmp_path / "used/notes", "mine").parent, "true", "{load}", loads="1, x")
    user.push("Record", dialog)
    assert dialog.error.text().startswith("Loads takes whole numbers")

    user.type(dialog.form.loads, "1")
    user.push("Record", dialog)
    user.settle()

    assert str(tmp_path / "used") in dialog.error.text() and "--" not in dialog.error.text()
    assert dialog.form.isEnabled() and (tmp_path / "used/notes").read_text() == "mine"


def test_without_a_tracer_it_says_what_doctor_says(fake, user, tmp_path):
    for tool in "lttng", "lttng-sessiond", "perf":
        (fake.bin / tool).unlink()
    write(fake.proc / "mounts", "")
    write(fake.proc / "filesystems", "")

    said = words(fill_in(user, tmp_path / "shop", "true", "{load}"))

    assert "No kernel tracer works here" in said
    assert all(found.remedy and found.remedy in said for found in diagnose())


def test_with_no_command_it_records_what_is_running_until_it_is_stopped(fake, user, tmp_path):
    dialog, recordings = fill_in(user, tmp_path / "s"), []
    dialog.recorded.connect(recordings.append)
    user.push("Record", dialog)
    assert "or set a Time limit" in dialog.error.text()

    dialog.form.time_limit.setValue(600)
    user.push("Record", dialog)
    user.wait_until(lambda: "Recording for 600 s" in dialog.doing.text())
    user.push("Cancel", dialog)
    user.settle()

    assert [one.levels for one in recordings] == [{"trace": None}] and fake.leftovers() == []
