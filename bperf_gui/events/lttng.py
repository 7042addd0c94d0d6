"""LTTng's names, from 2.0 on. Where they are the kernel's own, the kernel's table answers."""

import re

from bperf_gui.events import tcp, tracepoints
from bperf_gui.events.meaning import NUMBERED_ENTRY, NUMBERED_EXIT, Meaning, call_entry, call_exit
from bperf_gui.formats.reader import EventType
from bperf_gui.tables.kinds import Kind

_TASK = ("tid", "comm")
_BINARY = Meaning(Kind.BINARY_INFO, ("baddr", "memsz|size", "path|sopath", "is_pic"))

_KERNEL = {
    "sched_switch": Meaning(Kind.SWITCH, ("prev_tid", "next_tid", "prev_state", "prev_comm", "next_comm")),
    "sched_waking": Meaning(Kind.WAKING, _TASK),
    "sched_wakeup": Meaning(Kind.WAKEUP, _TASK),
    "sched_wakeup_new": Meaning(Kind.BIRTH, _TASK),
    "sched_process_fork": Meaning(Kind.BIRTH, ("child_tid", "child_comm", "child_pid", "parent_tid")),
    "sched_process_exec": Meaning(Kind.EXEC, ("tid", "filename", "", "old_tid")),
    "sched_process_exit": Meaning(Kind.EXIT, _TASK),
}
_OWN = {
    "lttng_statedump_process_state": Meaning(Kind.THREAD_INFO, ("tid", "name", "pid", "file_table_address")),
    "lttng_statedump_file_descriptor": Meaning(
        Kind.DESCRIPTOR_INFO, ("fd", "filename", "pid", "file_table_address")
    ),
    "exit_syscall": call_exit(None),
}
_PACKETS = {"net_dev_queue": "net_dev_queue", "net_if_receive_skb": "netif_receive_skb"}
_USER = {
    "libc:malloc": Meaning(Kind.ALLOCATE, ("ptr", "size")),
    "libc:calloc": Meaning(Kind.ALLOCATE, ("ptr", "size", "nmemb")),
    "libc:realloc": Meaning(Kind.ALLOCATE, ("ptr", "size", "", "in_ptr")),
    "libc:memalign": Meaning(Kind.ALLOCATE, ("ptr", "size")),
    "libc:posix_memalign": Meaning(Kind.ALLOCATE, ("out_ptr", "size")),
    "libc:free": Meaning(Kind.FREE, ("ptr",)),
    "cyg_profile:func_entry": Meaning(Kind.FUNCTION_ENTRY, ("addr",)),
    "cyg_profile:func_exit": Meaning(Kind.FUNCTION_EXIT, ("addr",)),
    "cyg_profile_fast:func_entry": Meaning(Kind.FUNCTION_ENTRY, ("addr",)),
    "cyg_profile_fast:func_exit": Meaning(Kind.FUNCTION_EXIT),
    "statedump:bin_info": _BINARY,
    "statedump:soinfo": _BINARY,
    "baddr_statedump:soinfo": _BINARY,
    "dl:dlopen": _BINARY,
    "lib:load": _BINARY,
}

_USER_PREFIX = re.compile(r"(?:lttng_)?ust_(.*)")
_SUBSYSTEM_PREFIX = re.compile(r"^(irq_(?=softirq)|timer_(?=hrtimer)|kmem_(?=mm_))")
# To 2.5 an entry is `sys_X`; `sys_enter…` and `sys_exit_X` are the kernel's own, but for the call exit_group.
_CALL = re.compile(r"(?:compat_)?(?:syscall_(entry|exit)_|sys_(?!enter|exit_(?!group$)))(\w+)")


def meaning(event: EventType) -> Meaning | None:
    if user := _USER_PREFIX.fullmatch(event.name):
        return _USER.get(user[1])
    if event.user_space:
        return None
    if event.name in _PACKETS:
        return tcp.with_headers(tracepoints.TABLE[_PACKETS[event.name]], event.fields)
    if (known := _KERNEL.get(event.name)) and known.slots[0] in event.fields:
        return known
    if (call := _CALL.fullmatch(event.name)) and (call[1] or "ret" not in event.fields):
        if call[1] and call[2] == "unknown" and "id" in event.fields:
            return NUMBERED_EXIT if call[1] == "exit" else NUMBERED_ENTRY
        return call_exit(call[2]) if call[1] == "exit" else call_entry(call[2], event.fields)
    if _SUBSYSTEM_PREFIX.match(event.name):
        return tracepoints.TABLE.get(_SUBSYSTEM_PREFIX.sub("", event.name))
    return _OWN.get(event.name)
