"""What `bperf record` leaves can be attached to a ticket."""

import stat
import struct
import subprocess
from pathlib import Path

import pytest

from bperf_gui.formats.perf import abi
from bperf_gui.formats.perf.header import read_header
from bperf_gui.formats.perf.rewriting import batches
from bperf_gui.inputs.sources import locate
from bperf_gui.recording.plan import RecordingPlan
from bperf_gui.recording.run import record
from bperf_gui.recording.tracers.blanking import BLANK, blank_programs_bytes
from bperf_gui.state.trace import Trace
from bperf_gui.support.cache.store import Cache
from bperf_gui.support.commands import perf_command, without_secrets
from bperf_gui.support.errors import BperfError
from bperf_gui.support.progress import Progress
from tests.formats.perf.writer import Recording

CODE, LIBRARY, TOP = 0x400000, 0x7F0000001000, 0x7FFD00001008
TEXT = int.from_bytes(b"hunter22", "little")
USER_SPACE = 2**64 - 512


class WithCopies(Recording):
    """Its samples have a call chain, the registers ax and sp, and a copy of the stack."""

    def __init__(self, architecture="x86_64"):
        super().__init__(second_type=abi.CALLCHAIN | abi.REGS_USER | abi.STACK_USER)
        self.architecture, mask = architecture, 1 | 1 << (7 if architecture == "x86_64" else 31)
        self.attrs = [attr[:80] + self.pack("Q", mask) + attr[88:] for attr in self.attrs]

    def _sections(self, *flags):
        return super()._sections(*flags) | {6: self._text(self.architecture)}

    def maps(self, start, pid=10):
        self.side(abi.MMAP, self.pack("iiQQQ", pid, pid, start, 0x400000, 0) + b"/bin/shop\0", 1)

    def copied(self, words, chain=(), ax=0, stale=b"", pid=10):
        room = self.pack(f"{len(words)}Q", *words) + stale
        rest = self.pack(f"{len(chain) + 5}Q", len(chain), *chain, 2, ax, TOP, len(room))
        self.sample(5, pid=pid, rest=rest + room + self.pack("Q", 8 * len(words)))


def records_in(file):
    content = file.read_bytes()
    data = b"".join(data for data, *_ in batches(content, read_header(content, "")))
    while data:
        size = struct.unpack_from("<H", data, 6)[0]
        yield data[:size]
        data = data[size:]


def blanked(tmp_path, recording, *flags):
    """The words of each sample, after its fixed part."""
    (file := tmp_path / "perf.data").write_bytes(recording.as_file(*flags))
    blank_programs_bytes(file, Progress())
    samples = (record[56:] for record in records_in(file) if record[0] == abi.SAMPLE)
    return [list(struct.unpack(f"<{len(sample) // 8}Q", sample)) for sample in samples]


@pytest.mark.parametrize("compression", [None, abi.COMPRESSED, abi.COMPRESSED2])
def test_only_addresses_of_code_and_of_the_stack_stay(tmp_path, compression):
    recording, heap, tail = WithCopies(), 0x55D000002000, int.from_bytes(b"abc", "little")
    words = [TOP + 64, CODE + 5, 0, TEXT, tail, 4711, heap, LIBRARY + 9, tail] * 20
    recording.copied(words, [USER_SPACE, CODE + 1, TEXT, CODE + 2], ax=TEXT, stale=b"hunter22", pid=11)
    recording.side(abi.FORK, recording.pack("iiiiQ", 11, 10, 11, 10, 2), 2)
    recording.maps(CODE)
    recording.maps(LIBRARY)
    recording.maps(heap, pid=99)
    if compression:
        recording.compress(compression)

    (sample,) = blanked(tmp_path, recording, *[27] * bool(compression))

    kept = [TOP + 64, CODE + 5, 0, BLANK, BLANK, BLANK, BLANK, LIBRARY + 9, tail] * 20
    assert sample == [4, USER_SPACE, CODE + 1, BLANK, BLANK, 2, BLANK, TOP, 1440, *kept, 1440]


def test_a_trace_can_be_compressed_on_the_way(tmp_path):
    recording = WithCopies()
    recording.maps(CODE)
    for _ in range(400):
        recording.copied([CODE + 5, TEXT] * 64)
    plain, packed = tmp_path / "plain.data", tmp_path / "packed.data"
    for file in plain, packed:
        file.write_bytes(recording.as_file())
        assert blank_programs_bytes(file, Progress(), compress=file == packed) == (400, 400, 400 * 1024)

    assert list(records_in(packed)) == list(records_in(plain))
    assert packed.stat().st_size < plain.stat().st_size / 10
    before, after = (read_header(file.read_bytes(), "") for file in (plain, packed))
    assert after.is_compressed and (after.sections.items() >= before.sections.items())


def test_a_signed_return_address_stays_without_its_signature(tmp_path):
    recording = WithCopies("aarch64")
    recording.maps(LIBRARY)
    recording.copied([0x2A << 48 | LIBRARY + 4])
    assert blanked(tmp_path, recording)[0][-2] == LIBRARY + 4


def test_text_that_is_left_in_a_calls_unused_register_is_blanked(tmp_path):
    recording = Recording(second="raw_syscalls:sys_enter", second_type=abi.RAW)
    arguments = [3, TOP, 2**64 - 100, 2**32 - 1, TEXT, 0]
    recording.sample(5, rest=recording.pack("I8xq6Q4x", 68, 0, *arguments))
    (file := tmp_path / "perf.data").write_bytes(recording.as_file())

    blank_programs_bytes(file, Progress())

    assert struct.unpack_from("<6Q", next(records_in(file)), 76) == (*arguments[:4], BLANK, 0)


def test_a_real_recording_unwinds_as_it_did_before(tmp_path):
    packed = Path(__file__).parents[1] / "state/stacks/ledger.tar.xz"
    subprocess.run(["tar", "-xf", packed, "-C", tmp_path, "./study"], check=True)
    file = tmp_path / "study/load-4.data"

    def stacks():
        with Cache(False) as cache:
            trace = Trace(locate(file, cache, Progress()), cache, "auto", False, Progress())
            found, sites = trace.stacks, trace.stacks.of_events.tolist()
            named = [
                ([frame.name for frame in found.stack(site)], found.call_sites["cut"][site]) for site in sites
            ]
            return trace.event_count, trace.warnings, named

    def samples_with(text):
        return sum(text in record for record in records_in(file) if record[0] == abi.SAMPLE)

    before, texts = stacks(), samples_with(b"PATH=")
    blank_programs_bytes(file, Progress())

    assert stacks() == before and max(len(frames) for frames, _ in before[2]) > 8
    assert (texts > 0, samples_with(b"PATH=")) == (True, 0)


def writes(fake, content):
    (fake.root / "content").write_bytes(content)
    perf = fake.bin / "perf"
    perf.write_text(perf.read_text().replace("echo trace", 'cat "$FAKE/content"'))


def test_a_study_holds_no_secret_and_is_its_owners_alone(fake, tmp_path):
    recording = WithCopies()
    recording.copied([TEXT] * 4)
    writes(fake, recording.as_file())
    command = "sh", "-c", 'echo "$@"', "-c", "{load}", "-H", "Token: hunter22", "http://shop/?key=hunter22"
    server = "sh", "-c", "echo hunter22; sleep 100"
    (study := tmp_path / "study").mkdir(0o755)

    done = record(RecordingPlan((1, 2), study, command, "perf", server=server, server_wait=0))

    places = [study, *study.rglob("*")]
    assert [file for file in places if file.is_file() and b"hunter" in file.read_bytes()] == []
    assert {stat.S_IMODE(place.stat().st_mode) for place in [*places, done.logs]} == {0o600, 0o700}
    assert "hunter22" in (done.logs / "workload.log").read_text()


def test_a_trace_that_cannot_be_blanked_is_not_kept(fake, tmp_path):
    recording = WithCopies()
    recording.copied([TEXT] * 4)
    writes(fake, recording.as_file()[:-40])

    with pytest.raises(BperfError, match=r"load-1\.data is not kept"):
        record(RecordingPlan((1,), tmp_path / "study", ("sh", "-c", "echo said"), "perf"))

    assert not (tmp_path / "study").exists() and not list((fake.root / "scratch").iterdir())


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("/usr/bin/ab -c {load} -n500 -A admin:pw http://shop:80/", "ab -c {load} -n500 … http://shop:80/"),
        ("wrk -t2 -d 30s --rate=100 https://shop/reset/tok?k=v", "wrk -t2 -d 30s --rate=100 https://shop/…"),
        ("redis-benchmark -a 123456 -c 8", "redis-benchmark … -c 8"),
        ("mysqlslap -ppw --password=pw --pw -pw -c pw", "mysqlslap …"),
        ("hey http://admin:pw@shop/ http://admin:1/2@shop/ postgres://u:pw@db", "hey …"),
        ("TOKEN=a/pw ab", "…"),
        ("env TOKEN=pw k6 run", "env …"),
    ],
)
def test_of_a_command_only_what_is_known_to_be_safe_is_kept(command, shown):
    assert " ".join(without_secrets(command.split())) == shown


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("/usr/bin/perf record -a -e sched:* -- ab -c 8 -A u:pw", "perf record … -- ab -c 8 …"),
        ("perf sched record -o x.data -a tool -- pw", "perf record … -- tool …"),
        ("perf record -a -g", "perf record …"),
        ("perf record --all-cpus -- cat", None),
    ],
)
def test_so_it_is_of_the_command_in_perfs_header(command, shown):
    assert perf_command(command.split()) == shown
