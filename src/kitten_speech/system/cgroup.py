"""The CPU quota that Linux's control groups set for this process.

joblib reads only the topmost group, and so misses the quota of a systemd unit or of any other nested group.
"""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def cpu_quota(process: Path = Path("/proc/self")) -> float:
    """Return how many CPUs' worth of time the process may take.

    Infinite where there is no limit, or none can be read.
    """
    try:
        return min(map(_quota_of, _groups(process)), default=math.inf)
    except (OSError, ValueError):
        return math.inf


def _groups(process: Path) -> Iterator[Path]:
    """Yield the folders of the process's own groups and of those above them, whose limits hold too."""
    own: dict[str, PurePosixPath] = {}  # by the type of file system
    for line in _lines(process / "cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers:
            own["cgroup2"] = PurePosixPath(path)
        elif "cpu" in controllers.split(","):
            own["cgroup"] = PurePosixPath(path)

    for line in _lines(process / "mountinfo"):
        mount, _, file_system = line.partition(" - ")
        # A container's mount may show only a part of the tree, from `top` down.
        _id, _parent, _device, top, mount_point, *_ = mount.split()
        group = own.get(file_system.partition(" ")[0])
        if group is not None and group.is_relative_to(top):
            below_top = group.relative_to(top)
            for each in (below_top, *below_top.parents):
                yield Path(mount_point, each)


def _quota_of(group: Path) -> float:
    with contextlib.suppress(OSError):  # version 2
        quota, period = (group / "cpu.max").read_text().split()
        return math.inf if quota == "max" else int(quota) / int(period)
    with contextlib.suppress(OSError):  # version 1
        quota, period = (group / "cpu.cfs_quota_us").read_text(), (group / "cpu.cfs_period_us").read_text()
        return math.inf if int(quota) < 0 else int(quota) / int(period)
    return math.inf


def _lines(path: Path) -> list[str]:
    return path.read_text(errors="surrogateescape").splitlines()  # a mount's name may be any bytes
