"""`rlverdict serve`."""

import ipaddress
from contextlib import suppress
from typing import Annotated, Literal

import typer

from rlverdict import settings
from rlverdict.errors import RLVerdictError

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")]
LogLevel = Annotated[
    Literal["debug", "info", "warning", "error"], typer.Option(help="info logs each request.")
]
OpenRegistration = Annotated[
    bool, typer.Option("--open-registration", help="Let anyone who can reach the server make a key.")
]


def serve(
    host: Host = "127.0.0.1",
    port: Port = settings.DEFAULT_PORT,
    log_level: LogLevel = "info",
    open_registration: OpenRegistration = False,
) -> None:
    """Serve the API and the console, and run eval jobs."""
    from rlverdict.server import serving
    from rlverdict.store import keys, sign_ins
    from rlverdict.store.database import Database

    serving.configure_logging(log_level)
    with Database() as database, serving.listen(host, port) as listener:
        owner_key = keys.ensure_owner_key(database)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"

        def announce() -> None:
            print(f"rlverdict is serving at {url}", flush=True)
            print(f"The owner key is in {settings.owner_key_file()}", flush=True)
            # A shared server's output goes to logs that others read.
            if ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
                with suppress(RLVerdictError), database.writing() as connection:
                    token = sign_ins.create(
                        connection, keys.authenticate(connection, owner_key).id, one_time=True
                    )
                    print(f"Open the console (this link works once): {url}/sign-in?token={token}", flush=True)

        serving.serve(database, listener, announce, open_registration)
