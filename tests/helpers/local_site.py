"""A real server on a free loopback port, with folders of its own and without the user's table."""

import threading
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import numpy as np

from baghzero.agents.checkpoint import Checkpoint, CheckpointInfo, save_checkpoint
from baghzero.agents.mlp_weights import mlp_shapes
from baghzero.agents.settings import NetworkSettings, SearchSettings
from baghzero.env import Rules
from baghzero.play.catalog import Catalog
from baghzero.play.profiles import ProfileStore
from baghzero.play.web.server import create_app, listen, make_server

STANDARD = Rules()
# From the start, the tigers take their fifth goat with the last move.
FIVE_CAPTURES = ["B1", "A1C1", "B1", "C1A1", "B1", "A1C1", "B1", "C1A1", "B1", "A1C1"]


@contextmanager
def running_site(folder, monkeypatch, rules=STANDARD, table=None):
    monkeypatch.setenv("BAGHZERO_TABLE", str(table or folder / "no table"))
    runs, store = folder / "my runs é", ProfileStore(folder / "profiles")
    runs.mkdir(exist_ok=True)
    server = make_server(create_app(Catalog([runs], rules), store, seed=0))
    with listen(0) as listener:
        url = "http://{}:{}".format(*listener.getsockname())
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                yield SimpleNamespace(url=url, client=client, runs=runs, store=store)
        finally:
            server.should_exit = True
            thread.join()


def save_untrained(path, rules=STANDARD, seed=0):
    network, chance = NetworkSettings(width=16, blocks=1), np.random.default_rng(seed)
    shapes = mlp_shapes(rules, network)
    weights = {name: chance.normal(0, 0.1, shape).astype(np.float32) for name, shape in shapes.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    save_checkpoint(path, Checkpoint(CheckpointInfo(rules, network, SearchSettings(), 1), weights))
