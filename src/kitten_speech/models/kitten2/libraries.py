"""Lets go of the pages that importing torch has read from its libraries: 130 MB of them are CUDA's."""

import contextlib
import ctypes
import mmap
import re
from pathlib import Path

import torch

TORCH = Path(torch.__file__).resolve().parent
FOLDERS = (f"{TORCH}/lib/", f"{TORCH.parent}/nvidia/")
# A mapping that is not writable, and its counts of pages that differ from the file.
READ_ONLY = re.compile(
    r"^(?P<start>\w+)-(?P<end>\w+) r-.p \S+ \S+ \d+ +(?P<path>.*)\n"
    r"(?:[A-Z].*\n)*?Anonymous: +(?P<written>\d+) kB\n"
    r"(?:[A-Z].*\n)*?Swap: +(?P<swapped>\d+) kB\n",
    re.MULTILINE,
)


def release_library_pages() -> None:
    """Release the pages. Those that are used again come back from their files."""
    if torch.cuda.is_initialized():
        return  # another thread may be loading one of CUDA's libraries, whose mappings would change under us
    with contextlib.suppress(OSError):
        mappings = Path("/proc/self/smaps").read_text(errors="surrogateescape")
        madvise = ctypes.CDLL(None).madvise
        for mapping in READ_ONLY.finditer(mappings):
            # The loader writes to some pages before it protects them, and those the file could not bring back.
            if mapping["path"].startswith(FOLDERS) and mapping["written"] == mapping["swapped"] == "0":
                start, end = int(mapping["start"], 16), int(mapping["end"], 16)
                madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)
