"""What every console page shares: sign-in by cookie, rendering, and errors as pages."""

from typing import Any
from urllib.parse import urlencode

from litestar import Request, Response
from litestar.concurrency import sync_to_thread
from litestar.connection import ASGIConnection
from litestar.handlers import BaseRouteHandler
from litestar.response import Redirect

from rlverdict.errors import AuthenticationError
from rlverdict.report.html import templates
from rlverdict.server.auth import authorize
from rlverdict.server.errors import problem_of
from rlverdict.server.services import Services
from rlverdict.store import keys, sign_ins

COOKIE = "rlverdict_sign_in"

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


async def require_sign_in(connection: ASGIConnection[Any, Any, Any, Any], _: BaseRouteHandler) -> None:
    secret = connection.cookies.get(COOKIE, "")
    connection.scope["auth"] = await sync_to_thread(_admit, connection.app.state.services, secret)


def _admit(services: Services, secret: str) -> keys.ApiKey:
    with services.database.reading() as connection:
        key = sign_ins.key_of(connection, secret)
    return authorize(services, key, "read")


def link(path: str, **query: object) -> str:
    """A URL without the parameters that are empty."""
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


def page(template: str, status: int = 200, version: object = None, **context: Any) -> Response[str]:
    """A page with a `version` asks every few seconds whether it has changed."""
    html = (
        templates("rlverdict.server.console")
        .get_template(template)
        .render(link=link, version=version, **context)
    )
    return Response(html, status_code=status, media_type="text/html")


def unchanged(request: Request[Any, Any, Any], version: object) -> Response[str] | None:
    """The answer to a live page that is still current."""
    return Response("", status_code=204) if request.headers.get("x-page-version") == str(version) else None


def error_page(request: Request[Any, Any, Any], error: Exception) -> Response[Any]:
    if isinstance(error, AuthenticationError):
        wanted = request.url.path + (f"?{request.url.query}" if request.url.query else "")
        return Redirect(link("/sign-in", next=wanted if wanted != "/" else ""), status_code=303)
    problem = problem_of(request, error)
    response = page("error.html", problem.status, problem=problem)
    response.headers.update(HEADERS | problem.headers)
    return response
