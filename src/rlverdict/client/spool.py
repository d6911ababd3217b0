"""The spool folder: journals that nobody else is delivering."""

import hashlib
import logging
import threading
from collections.abc import Callable
from pathlib import Path

import msgspec

from rlverdict.client import journal
from rlverdict.client.shipper import Destination, Shipper
from rlverdict.errors import RLVerdictError, UnavailableError

_log = logging.getLogger("rlverdict")


def key_digest(api_key: str | None) -> str:
    return hashlib.sha256(api_key.encode()).hexdigest()[:16] if api_key else ""


def waiting() -> list[tuple[Path, journal.Header]]:
    """Oldest first, which is the order in which a resumed workload's journals must arrive."""
    found = []
    for folder in sorted(journal.spool_folder().glob("[0-9]*")):
        try:
            found.append((folder, journal.read_header(folder)))
        except (OSError, msgspec.DecodeError):
            continue
    return found


def readdress(url: str | None) -> None:
    """Address every ended run to `url`, to be sent from its start."""
    for folder, header in waiting():
        if header.url != url and not journal.has_writers(folder):
            (folder / "progress.json").unlink(missing_ok=True)
            draft = folder / "header.new"
            draft.write_bytes(msgspec.json.encode(msgspec.structs.replace(header, url=url)))
            draft.replace(folder / "header.json")


class Spool:
    """Delivers the journals addressed to `url`, and keeps following those that are still being written."""

    def __init__(
        self,
        destination: Destination,
        url: str | None,
        wanted: Callable[[Path, journal.Header], bool] = lambda *_: True,
        retry_refused: bool = False,
    ) -> None:
        self._destination, self._url, self._wanted, self._retry_refused = (
            destination,
            url,
            wanted,
            retry_refused,
        )
        self._following: dict[Path, Shipper] = {}
        self.refusals: dict[Path, str] = {}

    def deliver(self, stop: threading.Event | None = None) -> list[str]:
        """Returns the ids of the workloads that it sent to. Raises UnavailableError if the destination is away."""
        reached = []
        for folder, header in waiting():
            if header.url != self._url or folder in self.refusals or not self._wanted(folder, header):
                continue
            if (shipper := self._shipper(folder)) is None:
                continue
            try:
                if shipper.ship(stop):
                    del self._following[folder]
                reached.append(header.workload.id or "")
            except UnavailableError:
                raise
            except RLVerdictError as error:
                _log.warning("workload %s stays in %s: %s", header.workload.id, folder, error)
                self.refusals[folder] = str(error)
                self._following.pop(folder).release()
        return reached

    def close(self) -> None:
        while self._following:
            self._following.popitem()[1].release()

    def _shipper(self, folder: Path) -> Shipper | None:
        if folder not in self._following:
            try:
                shipper = Shipper(folder, self._destination)
            except (BlockingIOError, FileNotFoundError):
                return None
            if shipper.progress.refusal and not self._retry_refused:
                self.refusals[folder] = shipper.progress.refusal
                shipper.release()
                return None
            shipper.progress.refusal = None
            self._following[folder] = shipper
        return self._following[folder]
