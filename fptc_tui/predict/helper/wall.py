"""Landlock: no write outside the scratch folder, and no TCP, for this process and all that it starts."""

import os
import sys
from pathlib import Path

_ABI_WITH_TRUNCATE = 3  # Linux 6.2
_ABI_WITH_TCP = 4  # Linux 6.7
_SINKS = "/dev/null", "/dev/zero", "/proc/self"
_SEMAPHORES = "/dev/shm"


def raise_wall(scratch: Path, network: bool) -> bool:
    """As much of it as the kernel has. True if that is all of it. With `network`, TCP is left open."""
    if sys.platform != "linux":
        return False
    from py_landlock import AccessFs, Landlock, LandlockError, Scope

    try:
        rules = Landlock(strict=False).allow_read("/").allow_execute("/")
        rules.allow_scope(Scope.ABSTRACT_UNIX_SOCKET).add_path_rule(scratch, access=~AccessFs(0))
        for path, access in (
            *((sink, AccessFs.WRITE_FILE | AccessFs.TRUNCATE) for sink in _SINKS),
            # joblib and multiprocessing make their locks there. Without TRUNCATE, saving over a file fails.
            (_SEMAPHORES, AccessFs.WRITE_FILE | AccessFs.MAKE_REG | AccessFs.REMOVE_FILE),
        ):
            if os.access(path, os.F_OK):
                rules.add_path_rule(path, access=access)
        (rules.allow_all_network() if network else rules).apply()
    except (LandlockError, OSError):
        return False
    return rules.abi_version >= (_ABI_WITH_TRUNCATE if network else _ABI_WITH_TCP)
