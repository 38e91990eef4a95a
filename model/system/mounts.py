"""What storage a path lies on. Only Linux says much."""

import os
from pathlib import Path

MOUNTS = Path("/proc/self/mountinfo")
_NETWORK_TYPES = ("9p", "afs", "beegfs", "ceph", "cifs", "fuse.", "gfs2", "gpfs", "lustre", "nfs", "ocfs2", "smb")


def _mount_id(path: Path) -> str | None:
    if not MOUNTS.exists():
        return None
    descriptor = os.open(path, os.O_PATH)
    try:
        lines = Path(f"/proc/self/fdinfo/{descriptor}").read_text().splitlines()
    finally:
        os.close(descriptor)
    return next((line.split()[1] for line in lines if line.startswith("mnt_id:")), None)


def is_mount_point(path: Path) -> bool:
    """`os.path.ismount` alone misses a file or folder that is bound from the same disk, as Docker's volumes are."""
    if not path.exists():
        return False
    own = _mount_id(path)
    return path.is_mount() if own is None else own != _mount_id(path.parent)


def is_network_storage(path: Path) -> bool:
    """There, a file that another machine deletes is gone even for a process that has it mapped."""
    if (own := _mount_id(path)) is None:
        return False
    mounts = MOUNTS.read_text(errors="replace").splitlines()
    return any(line.startswith(f"{own} ") and line.partition(" - ")[2].startswith(_NETWORK_TYPES) for line in mounts)
