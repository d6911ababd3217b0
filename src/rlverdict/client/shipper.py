"""Delivers one journal, and remembers how far it got."""

import fcntl
import shutil
import threading
from pathlib import Path
from typing import Protocol

import msgspec

from rlverdict.attempts.event import Event
from rlverdict.attempts.workload import Batch, NewWorkload, Receipt, Status, Workload
from rlverdict.client import journal
from rlverdict.errors import ConflictError, NotFoundError, RLVerdictError, UnavailableError

# At 16 KiB an event, this stays within a request's 32 MiB.
BATCH_EVENTS = 1000


class Destination(Protocol):
    """A server, or the local database."""

    def open_workload(self, spec: NewWorkload) -> Workload: ...
    def resume(self, workload_id: str) -> Workload: ...
    def send_batch(self, workload_id: str, batch: Batch) -> Receipt: ...
    def finish(self, workload_id: str, status: Status = ...) -> None: ...


class Progress(msgspec.Struct):
    # None until the workload is known to exist.
    generation: int | None = None
    offset: int = 0
    # Losses that earlier generations have reported: a destination adds up the generations' counts.
    lost_earlier: int = 0
    lost_training_earlier: int = 0
    # Why the destination refused. Such a journal waits for `rlverdict sync`.
    refusal: str | None = None


class Shipper:
    """Only one shipper holds a journal at a time. Sending anything twice is harmless."""

    def __init__(self, folder: Path, destination: Destination) -> None:
        """Raises BlockingIOError if another shipper holds the journal."""
        self.folder, self._destination = folder, destination
        self._claim = (folder / "header.json").open("rb")
        try:
            fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.header = journal.read_header(folder)
            self._reader = journal.Reader(folder)
        except BaseException:
            self._claim.close()
            raise
        self._workload_id = self.header.workload.id or ""
        try:
            self.progress = msgspec.json.decode((folder / "progress.json").read_bytes(), type=Progress)
        except (FileNotFoundError, msgspec.DecodeError):
            self.progress = Progress()
        self._pending: list[tuple[int, Event]] = []
        self._reported_lost = 0
        self._finished = False

    def ship(self, stop: threading.Event | None = None) -> bool:
        """Send all that has been written. True once the journal is complete, delivered and removed."""
        try:
            return self._ship(stop or threading.Event())
        except UnavailableError:
            raise
        except RLVerdictError as error:
            if isinstance(error, NotFoundError):
                self.progress = Progress()
            self.progress.refusal = str(error)
            self._save()
            raise

    def release(self) -> None:
        if not self._claim.closed:
            fcntl.flock(self._claim, fcntl.LOCK_UN)
            self._claim.close()
            self._reader.close()

    def _ship(self, stop: threading.Event) -> bool:
        # Asked first: whatever was written before the last writer left is then read below.
        abandoned = not journal.has_writers(self.folder)
        if self.progress.generation is None:
            self._destination.open_workload(self.header.workload)
            resumed = self._destination.resume(self._workload_id) if self.header.resumes else None
            self.progress.generation = resumed.generation if resumed else 1
            self._save()
        while self._read_more(abandoned):
            self._send()
            if stop.is_set():
                return False
        if not self._finished and (self._reader.status or abandoned):
            self._destination.finish(self._workload_id, self._reader.status or "failed")
            self._finished = True
        if abandoned:
            shutil.rmtree(self.folder.rename(self.folder.with_name(f".{self.folder.name}")))
            self.release()
        return abandoned

    def _read_more(self, abandoned: bool) -> bool:
        if not self._pending:
            for event in self._reader.events():
                if self._reader.offset > self.progress.offset:
                    self._pending.append((self._reader.offset, event))
                    if len(self._pending) == BATCH_EVENTS:
                        break
            else:
                if abandoned:
                    self._reader.count_unfinished_line()
        return bool(self._pending) or self._reader.lost > self._reported_lost

    def _send(self) -> None:
        try:
            self._send_first(len(self._pending))
        except ConflictError as conflict:
            if conflict.index is None:
                raise
            # A trainer reported an id again with another result, as after a retry of its own.
            self._send_first(conflict.index)
            self.progress.generation = (self.progress.generation or 1) + 1
            self.progress.lost_earlier = max(self.progress.lost_earlier, self._reader.lost)
            self.progress.lost_training_earlier = max(
                self.progress.lost_training_earlier, self._reader.lost_training
            )
        self._save()

    def _send_first(self, count: int) -> None:
        lost = max(self._reader.lost - self.progress.lost_earlier, 0)
        lost_training = min(max(self._reader.lost_training - self.progress.lost_training_earlier, 0), lost)
        events = [event for _, event in self._pending[:count]]
        batch = Batch(events, self.header.stage_id, self.progress.generation or 1, lost, lost_training)
        self._destination.send_batch(self._workload_id, batch)
        self._reported_lost = self._reader.lost
        if count:
            self.progress.offset = self._pending[count - 1][0]
            del self._pending[:count]

    def _save(self) -> None:
        draft = self.folder / "progress.new"
        try:
            draft.write_bytes(msgspec.json.encode(self.progress))
            draft.replace(self.folder / "progress.json")
        except OSError:
            # A full disk must not stop delivery. Stale progress only means that some events are sent again.
            return
