"""The web application, and serving it on loopback."""

import mimetypes
import os
import secrets
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from anyio import CapacityLimiter
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles

from ...env.svg import board_svg, piece_svg
from ...support.errors import InputError, MissingError
from ..catalog import Catalog
from ..profiles import ProfileStore
from ..saved_games import SavedGames
from ..wording import explain
from .guards import Guards, stored_secret
from .messages import SideName
from .routes import catalog_routes, game_routes, profile_routes, record_routes

LOOPBACK = "127.0.0.1"
MAX_SEARCHES = 4
_STATIC = Path(__file__).with_name("static")
# Newer FastAPI can send traces to a collector named in the environment; older versions ignore this.
_NO_TELEMETRY: Any = {"auto_configure": False, "tracing": False, "metrics": False, "logs": False}


def create_app(catalog: Catalog, store: ProfileStore, seed: int | None = None) -> FastAPI:
    app = FastAPI(openapi_url=None, telemetry=_NO_TELEMETRY)  # its docs pages would load from a CDN
    app.state.token = secrets.token_hex(24)
    app.add_middleware(Guards, token=app.state.token, secret=stored_secret(store))
    for kind in (InputError, OSError, RequestValidationError):
        app.add_exception_handler(kind, _refuse)
    # Searches have threads of their own, so they hold up nothing else.
    thinkers = CapacityLimiter(MAX_SEARCHES)
    saved = SavedGames(store)
    for routes in (
        catalog_routes(catalog),
        game_routes(catalog, store, saved, thinkers, seed),
        record_routes(catalog, saved, thinkers),
        profile_routes(catalog, store, saved),
    ):
        app.include_router(routes, prefix="/api")
    mimetypes.add_type("text/javascript", ".js")  # the Windows registry may say text/plain
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/")
    def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    @app.get("/art/{design}/boards/{rules}.svg")
    def board(design: str, rules: str) -> Response:
        return _picture(board_svg(catalog.rules(rules).board, design))

    @app.get("/art/{design}/{side}.svg")
    def piece(design: str, side: SideName) -> Response:
        return _picture(piece_svg(side, design))

    return app


def _picture(svg: str) -> Response:
    return Response(svg, media_type="image/svg+xml", headers={"Cache-Control": "max-age=3600"})


def _refuse(_request: Request, error: Exception) -> JSONResponse:
    message: Exception | str = error
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"][1:]))[:100] or "request"
        own_words = problem["type"] == "value_error"
        message = problem["msg"].removeprefix("Value error, ") if own_words else f"{field}: {problem['msg']}."
    status = 404 if isinstance(error, MissingError) else 500 if isinstance(error, OSError) else 400
    return JSONResponse({"error": explain(message)}, status)


def listen(port: int) -> socket.socket:
    """A socket on loopback. Port 0 takes a free one."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        reason = (error.strerror or "refused").partition(" (")[0]
        raise InputError(f"Cannot listen on port {port}: {reason}. Choose another with --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def make_server(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        app, log_level="warning", ws="none", lifespan="off", proxy_headers=False, timeout_graceful_shutdown=2
    )
    return uvicorn.Server(config)


def serve(app: FastAPI, port: int, browser: bool) -> None:
    """Print the address, and answer until Ctrl-C."""
    with listen(port) as listener, TemporaryDirectory() as private, suppress(KeyboardInterrupt):
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/?token={app.state.token}"
        print(address, flush=True)
        print("Open that address in a browser. Ctrl-C stops the server.", file=sys.stderr)
        if browser and sys.stdout.isatty() and _has_screen():
            # Other users can read the browser's command line, so the token travels in a file.
            redirect = Path(private, "open.html")
            redirect.write_text(f'<meta http-equiv="refresh" content="0;url={address}">', encoding="utf-8")
            threading.Thread(target=webbrowser.open, args=(redirect.as_uri(),), daemon=True).start()
        make_server(app).run(sockets=[listener])


def _has_screen() -> bool:
    """Without one, `webbrowser` would start a text browser in the server's own terminal."""
    return sys.platform in ("win32", "darwin") or bool(os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY"))
