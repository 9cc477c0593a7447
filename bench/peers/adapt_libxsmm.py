"""Lets conda-forge's LIBXSMM 2 load on a glibc older than 2.38.

All it wants from 2.38 is the C23 names of sscanf and strtol, to read its settings. This points the
installed copy at the older names.
"""

import os
import platform
import struct
import sys
from pathlib import Path


def version_entry(image: bytes, version: str) -> int:
    """Where the file's Elf64_Vernaux for a version starts: with the ELF hash of its name."""
    code = 0
    for byte in version.encode():
        code = (code << 4) + byte
        code = (code ^ ((code & 0xF0000000) >> 24)) & 0x0FFFFFFF
    return image.index(struct.pack("<IH", code, 0))


def adapt(library: Path) -> None:
    image = library.read_bytes()
    if b"__isoc23_sscanf\0" not in image:
        return
    for name in (b"sscanf", b"strtol"):
        image = image.replace(b"__isoc23_" + name + b"\0", name + bytes(10))
    new, old = version_entry(image, "GLIBC_2.38"), version_entry(image, "GLIBC_2.2.5")
    edited = bytearray(image)
    for field in (0, 8):  # the hash and the name
        edited[new + field : new + field + 4] = image[old + field : old + field + 4]
    library.unlink()  # it is a hard link into the package cache
    library.write_bytes(edited)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    glibc = tuple(map(int, str(os.confstr("CS_GNU_LIBC_VERSION")).split()[1].split(".")))
    if path.exists() and glibc < (2, 38) and platform.machine() == "x86_64":
        adapt(path.resolve())
