"""A real server on a free loopback port, with folders of its own and without the user's table."""

import asyncio
import json
import random
import shutil
import threading
import time
from contextlib import contextmanager

import httpx
import numpy as np
from starlette.datastructures import MutableHeaders
from starlette.responses import Response

from baghzero.agents.checkpoint import Checkpoint, CheckpointInfo, save_checkpoint
from baghzero.agents.mlp_weights import mlp_shapes
from baghzero.agents.patterns.layout import pattern_shapes
from baghzero.agents.settings import NetworkSettings, SearchSettings
from baghzero.env import Rules
from baghzero.play.catalog import Catalog
from baghzero.play.profiles import ProfileStore
from baghzero.play.web.guards import SECRET_FILE
from baghzero.play.web.server import create_app, listen, make_server

STANDARD = Rules()
BLANK_PICTURE = '<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>'
KEEP = {"Cache-Control": "max-age=3600"}
# From the start, the tigers take their fifth goat with the last move.
FIVE_CAPTURES = ["B1", "A1C1", "B1", "C1A1", "B1", "A1C1", "B1", "C1A1", "B1", "A1C1"]


class Network:
    """What lies between a browser and the server. It delays and holds the browser's requests."""

    def __init__(self):
        self.app = None
        self.delay = 0
        """The most seconds that a request takes to arrive, and then its answer."""
        self.held = ()
        """The endings of the paths whose answers wait."""
        self.real_pictures = False
        """Without a GPU, painting their textures costs more than all else that a test does."""
        self.paths = []
        """Those that the server has an answer for."""
        self._unanswered = 0

    async def __call__(self, scope, receive, send):
        path = scope["path"]

        async def send_late(message):
            if message["type"] == "http.response.start":
                self.paths.append(path)
                await self._wait()
                while path.endswith(self.held):
                    await asyncio.sleep(0.02)
            await send(message)

        async def send_to_keep(message):
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(KEEP)
            await send(message)

        if b"Mozilla" not in dict(scope["headers"]).get(b"user-agent", b""):
            await self.app(scope, receive, send)
        elif path.startswith("/art/") and not self.real_pictures:
            await Response(BLANK_PICTURE, media_type="image/svg+xml")(scope, receive, send)
        elif path.startswith("/api/"):
            self._unanswered += 1
            try:
                await self._wait()
                await self.app(scope, receive, send_late)
            finally:
                self._unanswered -= 1
        else:
            await self.app(scope, receive, send if path == "/" else send_to_keep)

    def finish(self):
        """Wait for the requests of a page that has gone, which could still write to the folders."""
        while self._unanswered:
            time.sleep(0.01)

    async def _wait(self):
        await asyncio.sleep(self.delay * random.random() ** 3)  # the many quick overtake the few slow

    @contextmanager
    def holding(self, *endings):
        self.held = endings
        try:
            yield
        finally:
            self.held = ()


class Site:
    def __init__(self, folder, rules):
        self.runs = folder / "my runs é"
        self.runs.mkdir(exist_ok=True)
        self.store = ProfileStore(folder / "profiles")
        self._rules = rules
        self._port = 0
        self.network = Network()

    def start(self):
        """Started again, it has the same address and folders, and nothing in memory."""
        app = create_app(Catalog([self.runs], self._rules), self.store, seed=0)
        self.token = app.state.token
        self.network.app = app
        self._server = make_server(self.network)
        self._listener = listen(self._port)
        host, self._port = self._listener.getsockname()
        self.url = f"http://{host}:{self._port}"
        self.client = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        self._thread = threading.Thread(target=self._server.run, args=([self._listener],))
        self._thread.start()
        self.client.get(f"/?token={self.token}").raise_for_status()

    def stop(self):
        self.client.close()
        self._server.should_exit = True
        self._thread.join()
        self._listener.close()

    def restart(self):
        self.stop()
        self.start()

    def empty(self):
        secret = (self.store.folder / SECRET_FILE).read_text()
        for folder in (self.runs, self.store.folder):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        self.store.write(self.store.folder / SECRET_FILE, secret)

    def get(self, path):
        return self.client.get(f"/api/{path}").raise_for_status().json()

    def post(self, path, **body):
        response = self.client.post(f"/api/{path}", json=body)
        assert response.status_code == 200, response.text
        return response.json()

    def refusal(self, path, **body):
        headers = {"content-type": "application/json"}
        response = self.client.post(f"/api/{path}", content=json.dumps(body), headers=headers)
        assert response.status_code in (400, 404), response.text
        return response.json()["error"]

    def imported(self, text, **options):
        """The games of a text, as the page gets them."""
        return self.get("records/" + self.post("records", text=text, rules="standard", **options)["id"])

    def new_game(self, **setup):
        """Its path. Unless told otherwise, it is between two people."""
        return "games/" + self.post("games", **{"rules": "standard", "opponent": None, **setup})["id"]


@contextmanager
def running_site(folder, monkeypatch, rules=STANDARD, table=None):
    monkeypatch.setenv("BAGHZERO_TABLE", str(table or folder / "no table"))
    site = Site(folder, rules)
    site.start()
    try:
        yield site
    finally:
        site.stop()


def legal_moves(state):
    """The names of the moves that can be made at the end of a game, as the server sent it."""
    return [state["actions"][action]["name"] for action in state["frames"][-1]["legal"]]


def save_run(folder, rows, best=None, pruned=()):
    """A run with a checkpoint for each row of metrics."""
    for iteration in {row["iteration"] for row in rows} - set(pruned):
        save_untrained(folder / f"checkpoints/{iteration:08d}.safetensors", seed=iteration)
    (folder / "metrics.jsonl").write_text("".join(json.dumps({"version": 1} | row) + "\n" for row in rows))
    if best:
        (folder / "best").write_text(f"checkpoints/{best:08d}.safetensors\n")


def save_untrained(path, rules=STANDARD, seed=0, architecture="mlp"):
    network = NetworkSettings(architecture=architecture, width=64 if architecture == "patterns" else 16)
    chance = np.random.default_rng(seed)
    shapes = {"mlp": mlp_shapes, "patterns": pattern_shapes}[architecture](rules, network)
    weights = {name: chance.normal(0, 0.1, shape).astype(np.float32) for name, shape in shapes.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    save_checkpoint(path, Checkpoint(CheckpointInfo(rules, network, SearchSettings(), 1), weights))
