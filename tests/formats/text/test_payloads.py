import numpy as np
import pytest

from bperf_gui.formats.reader import SLOTS, Wanted
from bperf_gui.tables.schema import MISSING
from tests.formats.text.reading import ftrace, opened, perf


def switch(state):
    previous = {"prev_comm": "a b", "prev_pid": 812, "prev_prio": 120, "prev_state": state}
    return previous | {"next_comm": "k/0:1", "next_pid": 813, "next_prio": -1}


def call(*arguments):
    return {"id": 202} | {f"args[{index}]": value for index, value in enumerate(arguments)}


def raw_bytes(width, *values):
    return ", ".join(f"{byte:02x}" for value in values for byte in value.to_bytes(width, "little"))


OUT, IN = "prev_comm=a b prev_pid=812 prev_prio=120 prev_state=", "next_comm=k/0:1 next_pid=813 next_prio=-1"
WAKE = {"comm": "b:1", "pid": 813, "prio": 120, "target_cpu": 10}
FORK = {"parent_comm": "a", "parent_pid": 1, "child_comm": "b", "child_pid": 2}
REQUEST = {"dev": 254 << 20 | 1, "rwbs": "WS", "bytes": 4096, "cmd": "", "sector": 2048, "nr_sector": 8}
ARGUMENTS = (0x404120, 0x80, 2, 0, 0, 0x10)

PAYLOADS = {
    f"sched_switch: {OUT}R+ ==> {IN}": switch("R+"),
    f"sched_switch:      {OUT}256 {IN}": switch(256),
    f"sched_switch: [FAILED TO PARSE] {OUT}0x1 {IN}": switch(1),
    f"sched_switch: {OUT}D|K ==> {IN} vendor=3": switch("D|K") | {"vendor": 3},
    "sched_switch: a b:812 [120] S ==> k/0:1:813 [-1]": switch("S"),
    "sched_waking: comm=b:1 pid=813 prio=120 target_cpu=010": WAKE,
    "sched_wakeup: b:1:813 [120] CPU:010": WAKE,
    "sched_wakeup: b:1:813 [120]<CANT FIND FIELD success> CPU:010": WAKE,
    "sched_wakeup_new: b:1:813 [120] success=1 CPU:010": WAKE | {"success": 1},
    "sched_process_fork: comm=a pid=1 child_comm=b child_pid=2": FORK,
    "sched_process_fork:  parent_comm=a parent_pid=1 child_comm=b child_pid=2": FORK,
    "sched_process_exec: filename=/a pid=3 b pid=1 old_pid=2": {
        "filename": "/a pid=3 b",
        "pid": 1,
        "old_pid": 2,
    },
    "sched_process_exit: comm=12 pid=1 prio=9 group_dead=true": {
        "comm": "12",
        "pid": 1,
        "prio": 9,
        "group_dead": "true",
    },
    "sched_stat_runtime: comm=x pid=7 pid=9 runtime=32 [ns]": {"comm": "x pid=7", "pid": 9, "runtime": 32},
    "task_newtask: pid=2 comm=a clone_flags=1200000": {"pid": 2, "comm": "a", "clone_flags": 0x1200000},
    "task_rename: pid=2 oldcomm=a newcomm=b c=1 oom_score_adj=-5": {
        "pid": 2,
        "oldcomm": "a",
        "newcomm": "b c=1",
        "oom_score_adj": -5,
    },
    "irq_handler_entry: irq=9 name=PCIe PME": {"irq": 9, "name": "PCIe PME"},
    "softirq_entry: vec=3 [action=NET_RX]": {"vec": 3, "action": "NET_RX"},
    "softirq_entry:  vec=3": {"vec": 3},
    "net_dev_queue: dev=lo skbaddr=0000000012345678 len=74": {"name": "lo", "skbaddr": 0x12345678, "len": 74},
    "netif_receive_skb: skbaddr=0xffff8e5c419782e8 name=0": {"skbaddr": 0xFFFF8E5C419782E8, "name": "0"},
    "block_rq_issue: 254,1 WS 4096 () 2048 + 8 [a [b]]": REQUEST | {"comm": "a [b]"},
    "block_rq_insert: 254,1 WS 4096 () 2048 + 8 be,0,4 [a]": REQUEST | {"ioprio": "be,0,4", "comm": "a"},
    "block_rq_complete: 8,0 R () 16 + 8 [-5]": {
        "dev": 8 << 20,
        "rwbs": "R",
        "cmd": "",
        "sector": 16,
        "nr_sector": 8,
        "error": -5,
    },
    "sys_enter: NR 202 (404120, 80, 2, 0, 0, 10)": call(*ARGUMENTS),
    f"sys_enter: id=202 args=ARRAY[{raw_bytes(8, *ARGUMENTS)}]": call(*ARGUMENTS),
    f"sys_enter: id=202 args=ARRAY[{raw_bytes(4, *ARGUMENTS)}]": call(*ARGUMENTS),
    "sys_exit: NR 202 = -11": {"id": 202, "ret": -11},
    "sys_exit:  id=202 ret=4294967285": {"id": 202, "ret": -11},
    "sys_enter_read: fd: 0x00000003, count: 0x00000064": {"fd": 3, "count": 100},
    "sys_enter_read:  __syscall_nr=0 fd=0x00000003 count=0x00000064": {"fd": 3, "count": 100},
    "sys_exit_read: 0xfffffffffffffff5": {"ret": -11},
    "sys_exit_read:  __syscall_nr=0 ret=0x64": {"ret": 100},
    "tracing_mark_write: B|812|draw x=1": {"buf": "B|812|draw x=1"},
    "print: tracing_mark_write: step: 1": {"ip": "tracing_mark_write", "buf": "step: 1"},
    'probe: (open+0x0/0x20) fd=-3, file="a b=c" fd=4': {
        "text": "(open+0x0/0x20)",
        "fd": -3,
        "file": "a b=c",
        "fd_2": 4,
    },
    "other: at=ffff88009c352b00 size=12 kB": {"at": 0xFFFF88009C352B00, "size": "12 kB"},
    "other: just words": {"text": "just words"},
    "other:": {},
}
FTRACE_ONLY = {
    "sys_read(fd: 3, buf: 7ffe10, count: 64)": ("sys_enter_read", {"fd": 3, "buf": 0x7FFE10, "count": 100}),
    "sys_read(unsigned int fd: 3, char * buf: 0x10)": ("sys_enter_read", {"fd": 3, "buf": 16}),
    'sys_open(filename: 0x10 "a, b: (c", flags: 2)': ("sys_enter_open", {"filename": 16, "flags": 2}),
    'sys_open(flags: 2, filename: 0x10 "a, b: c)': ("sys_enter_open", {"flags": 2, "filename": 16}),
    "sys_getpid()": ("sys_enter_getpid", {}),
    "sys_read -> 0xfffffffffffffff5": ("sys_exit_read", {"ret": -11}),
    "sys_read -> 0xfffffff5": ("sys_exit_read", {"ret": -11}),
    "sys_mmap2 -> 0xb6f00000": ("sys_exit_mmap2", {"ret": 0xB6F00000}),
    "fput <-free_poll_entry": ("function", {"ip": "fput", "parent_ip": "free_poll_entry"}),
}


def assert_read_as(trace, name, fields):
    assert trace.names == [name]
    assert trace.fields(0) == fields
    listed = trace.reader.types[0].fields
    assert set(listed) == set(fields)
    in_slots = [
        value if isinstance(value, str) else (value + 2**63) % 2**64 - 2**63
        for value in map(fields.get, listed)
    ]
    assert trace.slots(0) == (in_slots + [None] * SLOTS)[:SLOTS]
    assert not trace.warnings


@pytest.mark.parametrize("event", PAYLOADS)
def test_every_print_variant_gives_the_kernels_fields(read, event):
    name = event.partition(":")[0]
    assert_read_as(read(ftrace(event)), name, PAYLOADS[event])
    line = perf(f"system:{event}").replace("     7 [", "   812 [")  # A switch is its own thread's event.
    assert_read_as(read(line), f"system:{name}", PAYLOADS[event])


@pytest.mark.parametrize("event", FTRACE_ONLY)
def test_ftraces_calls_are_named_and_read_as_hex(read, event):
    assert_read_as(read(ftrace(event)), *FTRACE_ONLY[event])


def test_the_futex_plugins_names_become_the_operations_number(read):
    trace = read(
        ftrace(
            "sys_enter_futex: op=FUTEX_WAIT|FUTEX_PRIVATE_FLAG uaddr=0x404120 val=0x00000002 utime=0x00000000"
        )
        + ftrace("sys_enter_futex: op=FUTEX_WAKE uaddr=0x404120 val=1")
    )
    assert [trace.slots(0)[:4], trace.slots(1)[:4]] == [[0x404120, 128, 2, 0], [0x404120, 1, 1, None]]
    assert trace.fields(0)["op"] == 128
    assert trace.reader.column(trace.rows["place"], 0, "op").tolist() == [128, 1]


def test_perfs_location_after_a_payload_is_no_part_of_it(read):
    trace = read(
        perf("irq:irq_handler_entry: irq=9 name=acpi ffffffff81c2a1b4 handle+0x2d4 ([kernel.kallsyms])")
    )
    assert trace.fields(0) == {"irq": 9, "name": "acpi"}


def test_call_chains_belong_to_their_sample(read):
    chain = "\t  613 alpha (/bin/app)\n\tffffffffad135f6f [unknown] ([kernel.kallsyms])\n\n"
    side_record = perf("PERF_RECORD_COMM: app:7/7", time=0)
    for frames in chain, chain.expandtabs():
        trace = read(side_record + (perf("  1000 cpu-clock:u: ") + frames) * 2)
        assert (trace.names, trace.warnings) == (["cpu-clock:u"] * 2, [])
        assert trace.fields(1) == {
            "period": 1000,
            "stack": ["613 alpha (/bin/app)", "ffffffffad135f6f [unknown] ([kernel.kallsyms])"],
        }


def test_ftraces_stack_belongs_to_the_event_before_it(read):
    trace = read(
        ftrace("e: x=1") + ftrace("<stack trace>") + " => schedule\n => do_nanosleep\n" + ftrace("e: x=2")
    )
    assert [trace.fields(0), trace.fields(1)] == [{"x": 1, "stack": ["schedule", "do_nanosleep"]}, {"x": 2}]
    assert not trace.warnings


def test_a_type_lists_the_fields_of_all_its_lines(read):
    trace = read(ftrace("e: a=1") + ftrace("e: a=2 b=3") + ftrace("e: b=4"))
    assert trace.reader.types[0].fields == ("a", "b")
    assert [trace.slots(index)[:2] for index in range(3)] == [[1, None], [2, 3], [None, 4]]


def test_messages_of_endless_variety_are_all_kept(read):
    trace = read("".join(ftrace(f"e: key{index}=1") for index in range(200)))
    assert (len(trace.rows), trace.warnings) == (200, [])
    assert len(trace.reader.types[0].fields) < 50


def test_fields_can_take_the_place_of_the_heads_columns(read):
    wanted = Wanted((None, "pid", "absent"), tid="pid", pid="prio", comm="comm", cpu="target_cpu")
    trace = read(ftrace("sched_waking: comm=b pid=813 prio=120 target_cpu=003"), select=lambda _: wanted)
    assert trace.head(0)[:4] == ("b", 813, 120, 3)
    assert trace.slots(0) == [None, 813, None, None, None]


def test_a_reopened_file_answers_lookups_without_being_read_through(read, text, tmp_path):
    trace = read(text)
    (file := tmp_path / "again").write_bytes(text)
    again = opened(file, tmp_path)
    for index, kind in enumerate(trace.reader.types):
        rows = trace.rows[trace.rows["type"] == index][::-1]
        for slot, field in enumerate(kind.fields[:SLOTS]):
            assert np.array_equal(again.column(rows["place"], index, field), rows["slot"][:, slot])
        assert tuple(again.fields(int(rows["place"][0]), index)) == kind.fields
        assert (again.column(rows["place"], index, "absent") == MISSING).all()
    assert "subject" in again.texts.values()
