"""Stand-ins for traces, just real enough to be told by their content, and archives of them."""

import io
import random
import tarfile
import zipfile

STREAM = b"\xc1\x1f\xfc\xc1" + random.Random(0).randbytes(5000)
METADATA = b"/* CTF 1.8 */\ntrace { major = 1; };\n"
TEXT = b"# tracer: nop\n" + b"".join(
    b"  app-7  [001] d..2.  100.%06d: sched_wakeup: comm=app pid=%d prio=120 target_cpu=001\n" % (at, at)
    for at in range(1, 400)
)
UST = "ust/uid/0/64-bit"


def put(file, content=TEXT):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    return file


def session(folder, *parts):
    for part in parts or ["kernel"]:
        put(folder / part / "metadata", METADATA)
        put(folder / part / "channel_0", STREAM)
        put(folder / part / "index/channel_0.idx", b"\xc1\xf1\xdc\xc1" + bytes(12))
    return folder


def ctf_members(folder):
    return {f"{folder}/kernel/metadata": METADATA, f"{folder}/kernel/channel_0": STREAM}


def tar_of(file, members, mode="w"):
    """A member is its bytes, or (its tar type, a link's target)."""
    with tarfile.open(file, mode) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
            else:
                member.type, member.linkname = content
                archive.addfile(member)
    return file


def zip_of(file, members):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file
