"""Who is working in a folder. Each rank holds a file lock, which the system frees however the rank ends."""

from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from ddno_lightning.errors import InputError, require

# Long enough for the ranks of a run that was just killed to notice.
_PATIENCE_SECONDS = 3


class Locks:
    """One rank's view of them.

    Attributes:
        writing: Held while the shared files change.
    """

    def __init__(self, folder: Path, rank: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.rank = folder, rank
        self.own, self.writing = self._of(rank), FileLock(folder / "writing")

    def lead(self) -> None:
        """As rank 0, take the folder, once no rank of another run is alive in it."""
        try:
            self.own.acquire(_PATIENCE_SECONDS)
            self.wait_for_others(_PATIENCE_SECONDS)
        except Timeout as error:
            raise InputError(
                f"Another run is using {self.folder.parent}. Wait for it or stop it, or choose another --output."
            ) from error

    def follow(self) -> None:
        """As another rank, join the folder that rank 0 has taken."""
        require(
            self.has_leader(),
            f"Rank {self.rank} cannot see rank 0's lock in {self.folder.parent}. --output must be on a file system "
            "that all nodes share, with working file locks.",
        )
        self.own.acquire()

    def has_leader(self) -> bool:
        # Two ranks that looked at once would take each other for the leader.
        with self.writing:
            try:
                with self._of(0).acquire(blocking=False):
                    return False
            except Timeout:
                return True

    def wait_for_others(self, seconds: float = -1) -> None:
        for path in self.folder.glob("rank-*"):
            if path.name != f"rank-{self.rank}":
                with FileLock(path, seconds):
                    pass

    def _of(self, rank: int) -> BaseFileLock:
        return FileLock(self.folder / f"rank-{rank}")
