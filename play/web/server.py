"""The web application, and serving it on loopback."""

import mimetypes
import os
import random
import secrets
import socket
import sys
import threading
import time
import webbrowser
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import uvicorn
from fastapi import APIRouter, FastAPI, Request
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
from .routes import add_file_routes, add_game_routes, add_profile_routes

LOOPBACK = "127.0.0.1"
_STOPPING_SECONDS = 2
_STATIC = Path(__file__).with_name("static")
# Newer FastAPI can send traces to a collector named in the environment; older versions ignore this.
_NO_TELEMETRY: Any = {"auto_configure": False, "tracing": False, "metrics": False, "logs": False}
_picture = partial(Response, media_type="image/svg+xml", headers={"Cache-Control": "max-age=3600"})


def create_app(catalog: Catalog, store: ProfileStore, seed: int | None = None) -> FastAPI:
    app = FastAPI(openapi_url=None, telemetry=_NO_TELEMETRY)  # its docs pages would load from a CDN
    app.state.token = secrets.token_hex(24)
    app.add_middleware(Guards, token=app.state.token, secret=stored_secret(store))
    for kind in (InputError, OSError, RequestValidationError):
        app.add_exception_handler(kind, _refuse)
    api, saved = APIRouter(prefix="/api"), SavedGames(store)
    add_game_routes(api, catalog, saved, random.Random(seed))
    add_file_routes(api, catalog, saved)
    add_profile_routes(api, store, saved)
    app.include_router(api)
    mimetypes.add_type("text/javascript", ".js")  # the Windows registry may say text/plain
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.add_route("/", lambda _: FileResponse(_STATIC / "index.html"))

    @app.get("/art/{design}/boards/{rules}.svg")
    def board(design: str, rules: str) -> Response:
        return _picture(board_svg(catalog.rules(rules).board, design))

    @app.get("/art/{design}/{side}.svg")
    def piece(design: str, side: Literal["goat", "tiger"]) -> Response:
        return _picture(piece_svg(side, design))

    return app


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
    return uvicorn.Server(
        uvicorn.Config(app, log_level="warning", ws="none", lifespan="off", proxy_headers=False)
    )


def serve(catalog: Catalog, store: ProfileStore, seed: int | None, port: int, browser: bool) -> None:
    """Print the address, and answer until Ctrl-C."""
    with ExitStack() as held, TemporaryDirectory() as private, suppress(KeyboardInterrupt):
        with suppress(OSError):  # a second server would overwrite this one's games, if it could write
            held.enter_context(store.lock("serve", wait_seconds=0))
        listener = held.enter_context(listen(port))
        app = create_app(catalog, store, seed)
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/?token={app.state.token}"
        print(address, flush=True)
        print("Open that address in a browser. Ctrl-C stops the server.", file=sys.stderr)
        if browser and sys.stdout.isatty() and _has_screen():
            # Other users can read the browser's command line, so the token travels in a file.
            redirect = Path(private, "open.html")
            redirect.write_text(f'<meta http-equiv="refresh" content="0;url={address}">', encoding="utf-8")
            threading.Thread(target=webbrowser.open, args=(redirect.as_uri(),), daemon=True).start()
        server = make_server(app)
        # The threads that it starts are daemons like itself, so no search keeps the program from ending.
        answering = threading.Thread(target=server.run, args=([listener],), daemon=True)
        answering.start()
        try:
            while answering.is_alive():
                time.sleep(0.1)  # on Windows, Ctrl-C does not interrupt `join`
        finally:
            server.should_exit = True
            answering.join(_STOPPING_SECONDS)


def _has_screen() -> bool:
    """Without one, `webbrowser` would start a text browser in the server's own terminal."""
    return sys.platform in ("win32", "darwin") or bool(os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY"))
