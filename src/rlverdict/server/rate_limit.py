"""Hourly limits per key, shared by every process on the database.

A process reserves a thousandth of a key's limit at a time and spends it from memory. So a limit is never
exceeded, one below 2,000 is exact, and most requests write nothing.
"""

import threading
from dataclasses import dataclass, field
from datetime import datetime

from rlverdict.errors import RateLimitError
from rlverdict.store import keys
from rlverdict.store.database import Database
from rlverdict.store.tables import now

_SHARES = 1000


@dataclass
class _Allowance:
    left: int = 0
    ends_at: datetime = field(default_factory=now)
    exhausted: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)


class RateLimiter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._allowances: dict[str, _Allowance] = {}

    def admit(self, key: keys.ApiKey) -> None:
        allowance = self._allowances.get(key.id) or self._allowances.setdefault(key.id, _Allowance())
        with allowance.lock:
            if allowance.ends_at <= now() or not (allowance.left or allowance.exhausted):
                with self._database.writing() as connection:
                    reserved = keys.reserve_requests(connection, key, max(key.rate_limit // _SHARES, 1))
                allowance.left, allowance.ends_at = reserved
                allowance.exhausted = not allowance.left
            if allowance.exhausted:
                wait_s = (allowance.ends_at - now()).total_seconds()
                raise RateLimitError(
                    f"this key's limit of {key.rate_limit:,} requests an hour is used up", wait_s
                )
            allowance.left -= 1
