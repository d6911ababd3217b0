"""A background thread that delivers a live journal."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from rlverdict.client import journal
from rlverdict.client.shipper import Destination, Shipper
from rlverdict.client.spool import Spool
from rlverdict.errors import RLVerdictError, UnavailableError

_PAUSE_S = 0.25
_LONGEST_PAUSE_S = 5.0
_log = logging.getLogger("rlverdict")


class Courier:
    def __init__(
        self,
        folder: Path,
        header: journal.Header,
        destination: Destination,
        on_end: Callable[[], None] = lambda: None,
    ) -> None:
        self._on_end = on_end
        self._folder, self._header, self._destination = folder, header, destination
        self._closing = threading.Event()
        self._given_up = threading.Event()
        self._shipper: Shipper | None = None
        self._delivered = False
        self._thread = threading.Thread(target=self._run, name="rlverdict-courier", daemon=True)
        self._thread.start()

    def finish(self, patience_s: float) -> bool:
        """Wait while delivery advances, and `patience_s` longer. Returns whether everything arrived."""
        self._closing.set()
        offset, deadline = None, 0.0
        while self._thread.is_alive():
            if (reached := self._shipper.progress.offset if self._shipper else 0) != offset:
                offset, deadline = reached, time.monotonic() + patience_s
            if time.monotonic() > deadline:
                self._given_up.set()
                break
            self._thread.join(0.02)
        return self._delivered

    def _run(self) -> None:
        earlier = Spool(self._destination, self._header.url, self._was_left_by_the_same_user)
        pause_s, warned = _PAUSE_S, False
        try:
            while not self._given_up.is_set():
                closing = self._closing.is_set()
                try:
                    if self._deliver(earlier, closing):
                        self._delivered = True
                        return
                    pause_s = _PAUSE_S
                except (UnavailableError, OSError) as error:
                    if not warned:
                        _log.warning("rlverdict: %s. Events wait in %s", error, self._folder)
                    asked_s = error.retry_after_s if isinstance(error, UnavailableError) else 0
                    pause_s, warned = max(min(2 * pause_s, _LONGEST_PAUSE_S), min(asked_s, 60)), True
                if closing:
                    self._given_up.wait(_PAUSE_S)
                else:
                    self._closing.wait(pause_s)
        except RLVerdictError as error:
            _log.warning(
                "rlverdict: %s. Events stay in %s until you run `rlverdict sync`", error, self._folder
            )
        finally:
            earlier.close()
            if self._shipper:
                self._shipper.release()
            self._on_end()

    def _deliver(self, earlier: Spool, closing: bool) -> bool:
        if self._shipper is None:
            earlier.deliver(self._given_up)
            try:
                self._shipper = Shipper(self._folder, self._destination, is_live=True)
            except BlockingIOError:
                # A local server got there first, and removes the journal when it is done.
                return False
            except FileNotFoundError:
                return True
        # A forked worker that outlives the run keeps the journal open. It stays behind, already delivered.
        return (self._shipper.ship(self._given_up) or closing) and not self._given_up.is_set()

    def _was_left_by_the_same_user(self, folder: Path, header: journal.Header) -> bool:
        if folder.name >= self._folder.name or header.key_digest != self._header.key_digest:
            return False
        try:
            return not journal.has_writers(folder)
        except FileNotFoundError:
            return False
