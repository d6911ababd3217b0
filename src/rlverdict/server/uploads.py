"""Large bodies are held in memory several times over while they are parsed, so only a few are taken at once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from rlverdict.errors import InputError, UnavailableError

_AT_ONCE = 2
_WAIT_S = 20.0
_LONGEST_TURN_S = 600


class LargeUploads:
    def __init__(self) -> None:
        self._places = asyncio.Semaphore(_AT_ONCE)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        try:
            await asyncio.wait_for(self._places.acquire(), _WAIT_S)
        except TimeoutError:
            raise UnavailableError("other large uploads are under way; try again", _WAIT_S) from None
        try:
            # A sender that stalls must not keep its place.
            async with asyncio.timeout(_LONGEST_TURN_S):
                yield
        except TimeoutError:
            raise InputError(f"the body did not arrive within {_LONGEST_TURN_S} s") from None
        finally:
            self._places.release()
