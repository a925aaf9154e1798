"""Who may talk to the server: its own page, in a browser that was given the token."""

import hashlib
import re
from contextlib import suppress
from secrets import compare_digest, token_hex

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..profiles import ProfileStore

MAX_IMPORT_BYTES = 512 << 10
MAX_PROFILE_BYTES = 16 << 20
MAX_REQUEST_BYTES = 40 << 20  # room for either, as JSON escapes it
SECRET_FILE = "cookie-secret"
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
    """Middleware that refuses strangers. An address with `?token=` sets a cookie, which then suffices."""

    def __init__(self, app: ASGIApp, token: str, secret: bytes) -> None:
        self.app = app
        self._token = token.encode()
        key = hashlib.sha512(secret).hexdigest()
        # A browser shares cookies between ports, so each folder of profiles has a name of its own.
        self._cookie_name = f"baghzero-{key[:8]}"
        self._cookie_value = key[64:].encode()
        self._cookie = f"{self._cookie_name}={key[64:]}; Path=/; Max-Age={30 * 86400}; HttpOnly; SameSite=Lax"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)  # the server speaks nothing but HTTP
        has_token = compare_digest(request.query_params.get("token", "").encode(), self._token)
        has_cookie = compare_digest(request.cookies.get(self._cookie_name, "").encode(), self._cookie_value)
        refusal = _refusal(request, is_admitted=has_token or has_cookie)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_RESPONSE_HEADERS)
                headers.setdefault("Cache-Control", "no-cache")
                if has_token and not refusal:
                    headers["Set-Cookie"] = self._cookie
            await send(message)

        return await (refusal or self.app)(scope, receive, send_with_headers)


def stored_secret(store: ProfileStore) -> bytes:
    """Read or make the secret behind the cookie. It is kept so that open pages survive a restart."""
    path = store.folder / SECRET_FILE
    with suppress(OSError):
        if stored := path.read_bytes():
            return stored
    secret = token_hex(32)
    with suppress(OSError):  # with nowhere to write, the cookie lasts until the server stops
        store.write(path, secret)
    return secret.encode()


def _refusal(request: Request, is_admitted: bool) -> JSONResponse | None:
    headers = request.headers
    host = headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):
        return JSONResponse({"error": "This server answers only to 127.0.0.1 and localhost."}, 403)
    if not is_admitted:
        return JSONResponse({"error": "Open the address that `baghzero serve` printed, with its token."}, 403)
    own_origin = headers.get("origin", f"http://{host}") == f"http://{host}"
    own_site = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    if not own_origin or (request.scope["path"].startswith("/api/") and not own_site):
        return JSONResponse({"error": "This server answers only to its own page."}, 403)
    if request.method in ("GET", "HEAD"):
        return None
    # Another site's form cannot send this type, and its scripts cannot without asking first.
    if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        return JSONResponse({"error": "Send the request as application/json."}, 415)
    length = headers.get("content-length", "0")
    if "transfer-encoding" in headers or not length.isdecimal():
        return JSONResponse({"error": "Send the request with a Content-Length."}, 411)
    if len(length) > 9 or int(length) > MAX_REQUEST_BYTES:
        return JSONResponse({"error": f"A request may hold {MAX_REQUEST_BYTES >> 20} MiB at most."}, 413)
    return None
