"""libtraceevent's futex plugin prints the operation by name and first. This undoes both."""

EVENT = "sys_enter_futex"
OPERATION = "op"
ARGUMENTS = ("uaddr", OPERATION, "val", "utime", "uaddr2", "val3")

_COMMANDS = (
    *("WAIT", "WAKE", "FD", "REQUEUE", "CMP_REQUEUE", "WAKE_OP", "LOCK_PI", "UNLOCK_PI", "TRYLOCK_PI"),
    *("WAIT_BITSET", "WAKE_BITSET", "WAIT_REQUEUE_PI", "CMP_REQUEUE_PI", "LOCK_PI2"),
)
_BITS = {f"FUTEX_{name}": value for value, name in enumerate(_COMMANDS)} | {
    "FUTEX_PRIVATE_FLAG": 128,
    "FUTEX_CLOCK_REALTIME": 256,
}


def operation_number(text: str) -> int | None:
    """`FUTEX_WAKE|FUTEX_PRIVATE_FLAG` is 129."""
    names = set(text.split("|"))
    return sum(_BITS[name] for name in names) if names <= _BITS.keys() else None
