"""The kernel's own names, as ftrace and perf record them. perf puts `system:` in front.

Events and fields are declared in the kernel's include/trace/events/: sched.h, task.h, irq.h, timer.h, net.h,
block.h, kmem.h, tcp.h, io_uring.h, vmscan.h and syscalls.h. Where one was renamed, both names stand here.
"""

import re

from bperf_gui.events import tcp
from bperf_gui.events.meaning import NUMBERED_ENTRY, NUMBERED_EXIT, Meaning, call_entry, call_exit
from bperf_gui.formats.reader import GROUP_NOTE, NAME_NOTE, SWITCH_NOTE, EventType
from bperf_gui.tables.kinds import Kind

_TASK = ("pid", "comm")
_PACKET = ("skbaddr", "len")
_RING = ("ctx|ring", "req", "user_data")
_RING_SUBMIT = Meaning(Kind.RING_SUBMIT, (*_RING, "opcode"))
_SOCKET_SEND = Meaning(Kind.SOCKET_SEND, ("sk|arg1", "size|arg3"))

TABLE = {
    "sched_switch": Meaning(Kind.SWITCH, ("prev_pid", "next_pid", "prev_state", "prev_comm", "next_comm")),
    SWITCH_NOTE: Meaning(Kind.SWITCH, ("prev_pid", "next_pid", "prev_state")),
    NAME_NOTE: Meaning(Kind.THREAD_INFO, ("tid", "name", "pid")),
    GROUP_NOTE: Meaning(Kind.CONTROL_GROUP, ("path",)),
    "sched_waking": Meaning(Kind.WAKING, _TASK),
    "sched_wakeup": Meaning(Kind.WAKEUP, _TASK),
    "sched_wakeup_new": Meaning(Kind.BIRTH, _TASK),
    "sched_process_fork": Meaning(Kind.BIRTH, ("child_pid", "child_comm", "", "parent_pid")),
    "task_newtask": Meaning(Kind.BIRTH, (*_TASK, "", "", "clone_flags")),
    "task_rename": Meaning(Kind.RENAME, ("pid", "newcomm")),
    "sched_process_exec": Meaning(Kind.EXEC, ("pid", "filename", "", "old_pid")),
    "sched_process_exit": Meaning(Kind.EXIT, _TASK),
    "irq_handler_entry": Meaning(Kind.IRQ_ENTRY, ("irq", "name")),
    "irq_handler_exit": Meaning(Kind.IRQ_EXIT),
    "softirq_entry": Meaning(Kind.SOFTIRQ_ENTRY, ("vec",)),
    "softirq_exit": Meaning(Kind.SOFTIRQ_EXIT),
    "softirq_raise": Meaning(Kind.SOFTIRQ_RAISE, ("vec",)),
    "hrtimer_expire_entry": Meaning(Kind.TIMER_ENTRY),
    "hrtimer_expire_exit": Meaning(Kind.TIMER_EXIT),
    "net_dev_queue": Meaning(Kind.PACKET_OUT, _PACKET),
    "netif_receive_skb": Meaning(Kind.PACKET_IN, _PACKET),
    "block_rq_complete": Meaning(Kind.DISK_DONE),
    "mm_page_alloc_extfrag": Meaning(Kind.PAGE_FALLBACK, ("alloc_order", "fallback_order")),
    "tcp_sendmsg": _SOCKET_SEND,
    **tcp.TRACEPOINTS,
    "tcp_retransmit_skb": Meaning(Kind.RETRANSMIT, ("skaddr", "err", "sport", "dport")),
    # Linux 6.1 has the first name, and 6.12 the second.
    "io_uring_submit_sqe": _RING_SUBMIT,
    "io_uring_submit_req": _RING_SUBMIT,
    "io_uring_file_get": Meaning(Kind.RING_FILE, (*_RING, "fd")),
    "io_uring_complete": Meaning(Kind.RING_COMPLETE, (*_RING, "res|result")),
    "mm_vmscan_memcg_reclaim_begin": Meaning(Kind.RECLAIM_BEGIN),
    "mm_vmscan_memcg_reclaim_end": Meaning(Kind.RECLAIM_END),
    "mm_vmscan_direct_reclaim_begin": Meaning(Kind.RECLAIM_BEGIN),
    "mm_vmscan_direct_reclaim_end": Meaning(Kind.RECLAIM_END),
    "sys_enter": NUMBERED_ENTRY,
    "sys_exit": NUMBERED_EXIT,
}

_CALL = re.compile(r"sys_(enter|exit)_(\w+)")
_BOOKKEEPING = ("perf_", "common_", "__syscall_nr", "_syscall_nr", "syscall_nr")


def meaning(event: EventType) -> Meaning | None:
    name = event.name.rpartition(":")[2]
    if event.user_space or not (call := _CALL.fullmatch(name)):
        return None if event.user_space else TABLE.get(name)
    if call[1] == "exit":
        return call_exit(call[2])
    arguments = [field for field in event.fields if field != "nr" and not field.startswith(_BOOKKEEPING)]
    return call_entry(call[2], arguments)
