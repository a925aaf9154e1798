"""Who may talk to the server: its own page, on this machine."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..limits import MOST_PROFILE_BYTES, MOST_REQUEST_BYTES

# Any port will do, so that an SSH tunnel works. It is the name that gives away a rebound DNS record.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


class Guards:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_RESPONSE_HEADERS)
                headers.setdefault("Cache-Control", "no-cache")
            await send(message)

        refusal = _refusal(scope["method"], scope["path"], Headers(scope=scope))
        return await (refusal or self.app)(scope, receive, send_with_headers)


def _refusal(method: str, path: str, headers: Headers) -> JSONResponse | None:
    host = headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):
        return JSONResponse({"error": "This server answers only to 127.0.0.1 and localhost."}, 403)
    own_origin = headers.get("origin", f"http://{host}") == f"http://{host}"
    own_site = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    if not own_origin or (path.startswith("/api/") and not own_site):
        return JSONResponse({"error": "This server answers only to its own page."}, 403)
    if method in ("GET", "HEAD"):
        return None
    # Another site's form cannot send this type, and its scripts cannot without asking first.
    if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        return JSONResponse({"error": "Send the request as application/json."}, 415)
    length = headers.get("content-length", "0")
    if "transfer-encoding" in headers or not length.isdecimal():
        return JSONResponse({"error": "Send the request with a Content-Length."}, 411)
    most = MOST_PROFILE_BYTES if path == "/api/restore" else MOST_REQUEST_BYTES
    if len(length) > 9 or int(length) > most:
        return JSONResponse({"error": f"A request may hold {most >> 10} KiB at most. Split the text."}, 413)
    return None
