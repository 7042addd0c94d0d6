"""The kernel's tracepoints, which perf and ftrace share."""

import contextlib
import os
from pathlib import Path

from bperf_gui.recording import machine
from bperf_gui.recording.tracers.tracer import Diagnosis

USUAL_PLACE = Path("/sys/kernel/tracing")

TRACEPOINTS = (
    "sched:sched_switch",
    "sched:sched_waking",
    "sched:sched_wakeup_new",
    "sched:sched_process_fork",
    "sched:sched_process_exec",
    "sched:sched_process_exit",
    "task:task_newtask",
    "task:task_rename",
    "irq:irq_handler_entry",
    "irq:irq_handler_exit",
    "irq:softirq_entry",
    "irq:softirq_exit",
    "timer:hrtimer_expire_entry",
    "timer:hrtimer_expire_exit",
    "block:block_rq_complete",
    "net:net_dev_queue",
    "net:netif_receive_skb",
    "tcp:tcp_retransmit_skb",
    "tcp:tcp_probe",
    "tcp:tcp_rcv_space_adjust",
    "sock:inet_sock_set_state",
    "kmem:mm_page_alloc_extfrag",
    "vmscan:mm_vmscan_memcg_reclaim_begin",
    "vmscan:mm_vmscan_memcg_reclaim_end",
    "vmscan:mm_vmscan_direct_reclaim_begin",
    "vmscan:mm_vmscan_direct_reclaim_end",
    "io_uring:io_uring_submit_sqe",
    "io_uring:io_uring_submit_req",  # Its name in newer kernels.
    "io_uring:io_uring_file_get",
    "io_uring:io_uring_complete",
)
"""What perf and ftrace record beside the system calls. The analysis reads each of them."""
RAW_SYSCALLS = ("raw_syscalls:sys_enter", "raw_syscalls:sys_exit")


def mount_point() -> Path | None:
    mounts = [line.split() for line in machine.proc_text("mounts").splitlines()]
    places = [Path(mount[1]) for mount in mounts if mount[2] == "tracefs"]
    places += [Path(mount[1], "tracing") for mount in mounts if mount[2] == "debugfs"]
    return places[0] if places else None


def is_readable() -> bool:
    root = mount_point()
    return root is not None and os.access(root / "events/sched/sched_switch/format", os.R_OK)


def present(tracepoints: tuple[str, ...]) -> list[str]:
    """Those that this kernel has; all of them where it cannot be asked, as in a plain user's dry run."""
    root = mount_point()
    if root is None or not is_readable():
        return list(tracepoints)
    return [name for name in tracepoints if folder_of(root / "events", name).is_dir()]


def number_of(tracepoint: str) -> int | None:
    with contextlib.suppress(OSError, ValueError):
        return int((folder_of((mount_point() or USUAL_PLACE) / "events", tracepoint) / "id").read_text())
    return None


def folder_of(events: Path, tracepoint: str) -> Path:
    return events.joinpath(*tracepoint.removesuffix(":*").split(":"))


def obstacle(tracer: str) -> Diagnosis | None:
    """Why the tracepoints are out of reach, if they are."""
    root = mount_point()
    if is_readable():
        return None
    if root is None and "tracefs" in machine.proc_text("filesystems"):
        remedy = f"sudo mount -t tracefs tracefs {USUAL_PLACE} (in a container, record from the host)"
        return Diagnosis(tracer, False, "tracefs is not mounted", remedy)
    if root is not None and not machine.is_root():
        return Diagnosis(tracer, False, f"{root} is closed to this user", "run bperf record under sudo")
    return Diagnosis(tracer, False, "this kernel offers no tracepoints", "boot one with CONFIG_EVENT_TRACING")
