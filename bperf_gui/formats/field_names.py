"""The names of tracepoints' fields, which are the same whether a trace is text or binary."""

from collections.abc import Container

_KERNEL_NAMES = {"saddrv6": "saddr_v6", "daddrv6": "daddr_v6"}
_BY_POSITION = ("sys_enter", "sys_exit", "block_rq_", "block_bio_", "block_io_", "block_getrq")


def field_of_key(event: str, key: str) -> str:
    """The field that is printed as `key=`."""
    if key == "dev" and event.startswith(("net_dev_", "netif_", "napi_gro_")):
        return "name"
    if event == "sched_process_fork" and key in ("comm", "pid"):
        return f"parent_{key}"
    return _KERNEL_NAMES.get(key, key)


def is_printed_by_position(event: str) -> bool:
    """Whether its fields are known though it prints no keys, so that it has no `text`."""
    return event.startswith(_BY_POSITION) or event in ("print", "function")


def unused(field: str, taken: Container[str | None]) -> str:
    name, copy = field, 1
    while name in taken:
        copy += 1
        name = f"{field}_{copy}"
    return name
