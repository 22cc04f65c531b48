"""Seeds that follow from other values. The GPU checks in tools/ import this without the project's dependencies."""

import hashlib


def derive_seed(*parts: object, size: int = 8) -> int:
    """Return a seed of `size` bytes that depends only on `parts`."""
    return int.from_bytes(hashlib.sha256(" ".join(map(str, parts)).encode()).digest()[:size])
