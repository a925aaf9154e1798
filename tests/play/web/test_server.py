import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from queue import Queue
from types import SimpleNamespace
from urllib.request import urlopen

import httpx
import pytest
from local_site import FIVE_CAPTURES, legal_moves, running_site, save_untrained
from places import DATA
from small_games import OBLONG, SQUARE, brute_force, small_table
from tiny_runs import curve, quickly, train_tiny

from baghzero.agents.checkpoint import read_info
from baghzero.agents.random_agent import RandomAgent
from baghzero.arena.records import read_games
from baghzero.env import Game, Side, load_rules
from baghzero.play.accuracy import judge_moves
from baghzero.play.catalog import Catalog
from baghzero.play.profiles import ProfileStore
from baghzero.play.web import server
from baghzero.play.web.views import catalog_view

RANDOM = {"id": "random"}


def checkpoints(site):
    return {each["label"]: each for each in site.get("catalog")["agents"] if each["group"] != "Built in"}


def test_two_people_play_to_the_end_with_a_reason_for_each_refusal(site):
    game = site.new_game()
    assert "A1 is occupied" in site.refusal(f"{game}/move", move="A1")
    assert "no step or jump leads from A1 to E5" in site.refusal(f"{game}/move", move="a1 e5")
    assert "no move to take back" in site.refusal(f"{game}/undo")
    for move in FIVE_CAPTURES:
        state = site.post(f"{game}/move", move=move)
    assert state["ending"] == {"headline": "Tigers win", "reason": "The tigers have captured 5 goats."}
    assert state["frames"][-1]["tigers"] == [2, 4, 20, 24]
    assert state["frames"][-1]["move"] == {"name": "A1C1", "origin": 0, "target": 2, "over": 1}
    for action in ("undo", "hint", "resign"):
        assert "The game is over" in site.refusal(f"{game}/{action}")


@pytest.mark.parametrize(
    ("position", "moves", "words"),
    [
        ("TGGGT/GGXGG/GXGXG/GGXGG/TGGGT t @3 c0", "", "The tigers are trapped"),
        ("TXGGT/XGGGG/GGGGG/GGGGG/TGGXT t @0 c2", "A1B1 C5D5 B1A1 D5C5 " * 2, "three times"),
    ],
)
def test_endings_are_told_in_plain_words(site, position, moves, words):
    ending = site.post("timeline", rules="standard", position=position, moves=moves.split())["ending"]
    assert words in ending["reason"]


def test_a_coin_picks_the_first_sides_and_then_they_alternate(site):
    def side(**setup):
        return site.get(site.new_game(opponent=RANDOM, **setup))["first_side"]

    assert {side() for _ in range(16)} == {"goat", "tiger"}
    assert {side(previous_side="goat") for _ in range(6)} == {"tiger"}
    assert {side(previous_side="goat", side="goat") for _ in range(6)} == {"goat"}


def test_undo_takes_back_the_reply_too_and_nobody_moves_out_of_turn(site):
    game = site.new_game(opponent=RANDOM, side="tiger")
    assert "Wait" in site.refusal(f"{game}/move", move="C3")
    before = site.post(f"{game}/reply")
    assert not before["begun"]
    assert site.post(f"{game}/reply") == before
    site.post(f"{game}/move", move=legal_moves(before)[0])
    assert len(site.post(f"{game}/reply")["frames"]) == 4
    assert site.post(f"{game}/undo")["frames"] == before["frames"]


def test_thinking_agents_hold_up_nothing_and_a_late_answer_is_dropped(site, monkeypatch):
    thinking, release, decide = threading.Semaphore(0), threading.Event(), RandomAgent.decide

    def slowly(agent, games):
        thinking.release()
        assert release.wait(60)
        return decide(agent, games)

    monkeypatch.setattr(RandomAgent, "decide", slowly)
    game = site.new_game(opponent=RANDOM, side="goat")
    site.post(f"{game}/move", move="C3")
    with ThreadPoolExecutor(45) as pool:  # more than the 40 threads that serve ordinary requests
        replies = [pool.submit(site.post, f"{game}/reply") for _ in range(45)]
        try:
            assert all(thinking.acquire(timeout=60) for _ in range(4))
            assert site.get(game)["agent_to_move"]
            assert site.post(f"{game}/undo")["source"]["moves"] == []
            assert not any(reply.done() for reply in replies)
        finally:
            release.set()
    assert [reply.result()["source"]["moves"] for reply in replies] == [[]] * 45


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:9", "origin": "http://localhost:9"}, 200),
        ({"host": "elsewhere.invalid"}, 403),
        ({"host": "127.0.0.1.elsewhere.invalid"}, 403),
        ({"origin": "http://elsewhere.invalid"}, 403),
        ({"origin": "http://127.0.0.1:9"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"content-type": "text/plain"}, 415),
    ],
)
def test_only_the_servers_own_page_is_obeyed(site, headers, status):
    assert site.client.post("/api/profiles", json={"name": "a"}, headers=headers).status_code == status
    assert len(site.get("profiles")["profiles"]) == (status == 200)


def test_nobody_gets_in_without_the_token_or_its_cookie(site):
    key = site.post("profiles", name="a")["id"]
    (cookie,) = site.client.cookies
    with httpx.Client(base_url=site.url, trust_env=False, cookies={cookie: "0" * 64}) as stranger:
        for path in ("/", "/api/profiles", f"/api/profiles/{key}/export", "/?token=", "/?token=é"):
            assert stranger.get(path).status_code == 403
        assert stranger.request("DELETE", f"/api/profiles/{key}", json={}).status_code == 403
    with httpx.Client(base_url=site.url, trust_env=False) as owner:
        old_token = site.token
        assert "HttpOnly" in owner.get(f"/?token={old_token}").headers["set-cookie"]
        site.restart()
        assert len(owner.get("/api/profiles").json()["profiles"]) == 1
        owner.cookies.clear()
        assert owner.get(f"/?token={old_token}").status_code == 403


def test_the_token_is_printed_and_stays_off_the_browser_s_command_line(monkeypatch, capsys, tmp_path):
    opened, seen = Queue(), []

    def run(sockets):
        address = capsys.readouterr().out.strip()
        argument = opened.get(timeout=60)
        with urlopen(argument) as page:
            seen.extend((address, sockets[0].getsockname()[1], argument, page.read().decode()))

    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setattr("webbrowser.open", opened.put)
    monkeypatch.setattr("secrets.token_hex", lambda _: "abc123")
    monkeypatch.setattr(server, "make_server", lambda _: SimpleNamespace(run=run))
    server.serve(Catalog([]), ProfileStore(tmp_path), None, 0, browser=True)
    address, port, argument, page = seen
    assert address == f"http://127.0.0.1:{port}/?token=abc123" and address in page
    assert argument.startswith("file:") and "abc123" not in argument


def test_comments_come_back_from_the_page_s_export(site):
    (game,) = site.imported("1. C3 {the centre} (1. B1) A1B1")
    assert (
        "1. C3 {the centre} (1. B1) A1B1" in site.post("export", source=game["source"], format="pgn")["text"]
    )
    assert "comments" in site.post("export", source=game["source"], format="obx")["notes"][0]


def test_requests_and_searches_are_bounded(site):
    longest = "C3 A1B1".ljust(512 << 10, "\n")  # JSON spells a line break in two characters
    assert len(site.imported(longest)) == 1
    assert "at most 524288" in site.refusal("records", text=f"{longest} ", rules="standard")
    assert site.client.post("/api/records", json={"text": " " * (40 << 20)}).status_code == 413
    unmeasured = site.client.post(
        "/api/records", content=iter([b"{}"]), headers={"content-type": "application/json"}
    )
    assert unmeasured.status_code == 411
    for agent, budget in (("minimax", 11), ("minimax", 0), ("mcts", 20_001), ("mcts", -1)):
        assert "takes" in site.refusal("games", rules="standard", opponent={"id": agent, "budget": budget})
    source = {"rules": "standard"}
    assert "at most 8" in site.refusal("analysis", source=source, agent=RANDOM, plies=[0] * 9)
    assert "positions 0 to 0" in site.refusal("analysis", source=source, agent=RANDOM, plies=[-1])


def test_the_page_cannot_name_a_file_or_code(site, tmp_path_factory):
    outside = tmp_path_factory.mktemp("out") / "1.safetensors"
    save_untrained(outside)
    save_untrained(site.runs / "a/checkpoints/1.safetensors")
    (site.runs / "a/checkpoints/2.safetensors").symlink_to(outside)
    (site.runs / "linked").symlink_to(outside.parent)
    (site.runs / "a/checkpoints/3.safetensors").write_text("not a checkpoint")
    assert list(checkpoints(site)) == ["a 1"]
    for name in (str(outside), "a", "python:json:loads", "ugi:true", "minimax:depth=64", "perfect", "hunter"):
        assert "not on offer" in site.refusal("games", rules="standard", opponent={"id": name})
    rules = str(shutil.copy(DATA / "rules-v1.toml", outside.parent))
    assert "not on offer" in site.refusal("games", rules=rules, opponent=None)
    assert "Unknown rules" in site.refusal("records", text=f'[Rules "{rules}"]\n\nB2', rules="standard")
    for path in ("/docs", "/openapi.json", "/static/%2e%2e/server.py", "/api/records/a"):
        assert site.client.get(path).status_code == 404
    assert "default-src 'self'" in site.client.get("/").headers["content-security-policy"]


def test_nonsense_in_any_field_is_refused_in_words(site):
    source = {"rules": "standard", "position": None, "moves": ["C3"], "headers": {}, "annotations": {}}
    requests = {
        "games": {"rules": "standard", "opponent": RANDOM, "side": "goat", "profile": None},
        "matches": {"rules": "standard", "goat": RANDOM, "tiger": RANDOM},
        "timeline": source,
        "records": {"text": "C3", "rules": "standard", "notation": None},
        "export": {"source": source, "format": "pgn"},
        "analysis": {"source": source, "agent": RANDOM, "plies": [0]},
        "profiles": {"name": "a", "avatar": "wood-goat"},
    }
    for path, body in requests.items():
        site.post(path, **body)
        for field in body:
            for nonsense in (-1, 1e999, ["\ud800"], {"Result": "\0"}, "\ud800" * 101):
                assert 0 < len(site.refusal(path, **{**body, field: nonsense})) < 700


def test_checkpoints_play_each_other_under_their_own_rules(site):
    for seed, architecture in enumerate(("mlp", "patterns"), 1):
        path = site.runs / f"süd/checkpoints/{seed}.safetensors"
        save_untrained(path, load_rules("aadu-puli"), seed, architecture)
    offered = checkpoints(site)
    assert [(label, each["rules"]) for label, each in offered.items()] == [
        ("süd 2", ["aadu-puli"]),
        ("süd 1", ["aadu-puli"]),
    ]
    goat, tiger = ({"id": each["id"], "budget": 8} for each in offered.values())
    assert "cannot play under these rules" in site.refusal(
        "matches", rules="standard", goat=goat, tiger=tiger
    )
    state = site.post("matches", rules="aadu-puli", goat=goat, tiger=tiger, vary_opening=True)
    assert state["source"]["moves"]
    while state["agent_to_move"]:
        state = site.post(f"games/{state['id']}/reply")
    assert Game(rules="aadu-puli", moves=state["source"]["moves"]).outcome
    (view,) = site.post("analysis", source=state["source"], agent=goat, plies=[0])
    assert len(view["moves"]) == 20
    assert sum(move["visits"] for move in view["moves"]) == 7  # the first simulation expands the root
    assert sum(move["policy"] for move in view["moves"]) == pytest.approx(1, abs=1e-4)
    assert view["line"][0] == view["moves"][0]["name"]


@pytest.mark.parametrize("budget", [0, 1, 10_000])
def test_a_pattern_network_plays_and_analyses_at_every_level(site, budget):
    save_untrained(site.runs / "1.safetensors", architecture="patterns")
    agent = {"id": checkpoints(site)["1"]["id"], "budget": budget}
    game = site.new_game(opponent=agent, side="tiger")
    assert len(site.post(f"{game}/reply")["source"]["moves"]) == 1
    source = {"rules": "standard", "moves": FIVE_CAPTURES}
    first, last = site.post("analysis", source=source, agent=agent, plies=[0, 9])
    assert sum(move["policy"] for move in first["moves"]) == pytest.approx(1, abs=1e-4)
    assert budget == 0 or (last["line"], last["value"]) == (["A1C1"], pytest.approx(1, abs=0.02))


def test_the_analysis_by_a_checkpoint_of_version_1_shows_a_value_and_no_chances(site):
    shutil.copy(DATA / "checkpoint-mlp-v1.safetensors", site.runs / "old.safetensors")
    agent = {"id": checkpoints(site)["old"]["id"], "budget": 8}
    (view,) = site.post("analysis", source={"rules": "standard"}, agent=agent, plies=[0])
    assert view.keys() == {"value", "exact", "line", "moves", "mistake"} and -1 < view["value"] < 1


def test_a_game_outlives_its_pruned_checkpoint(site):
    save_untrained(site.runs / "1.safetensors")
    game = site.new_game(opponent={"id": checkpoints(site)["1"]["id"], "budget": 0}, side="tiger")
    site.post(f"{game}/move", move=legal_moves(site.post(f"{game}/reply"))[0])
    (site.runs / "1.safetensors").unlink()
    assert len(site.post(f"{game}/reply")["source"]["moves"]) == 3
    assert not checkpoints(site)


def test_games_come_back_from_every_export_and_from_the_runs_folder(site):
    source = {"rules": "standard", "moves": FIVE_CAPTURES}
    for notation in site.get("catalog")["formats"]:
        text = site.post("export", source=source, format=notation)["text"]
        assert site.imported(text)[0]["source"]["moves"] == FIVE_CAPTURES
    text = '[Rules "aadu-puli:captures_to_win=6"]\n\nB2 *'
    (site.runs / "match.PGN").write_text(text, encoding="utf-16")
    (listed,) = site.get("catalog")["records"]
    rules = site.post("timeline", **site.get(f"records/{listed['id']}")[0]["source"])["rules"]
    assert (rules["captures_to_win"], len(rules["points"])) == (6, 23)
    assert site.client.get(f"/art/wood/boards/{rules['id']}.svg").status_code == 200


def test_the_table_gives_exact_results_mistakes_and_accuracy(tmp_path, monkeypatch):
    positions, values, _ = brute_force(SQUARE)
    exact, agent = dict(zip(positions, values.tolist(), strict=True)), RandomAgent(2)
    with running_site(tmp_path, monkeypatch, SQUARE, small_table(SQUARE).folder) as site:
        catalog, mistakes = site.get("catalog"), 0
        assert {"perfect", "hunter"} <= {each["id"] for each in catalog["agents"]}
        hunted = site.new_game(rules=catalog["default_rules"], opponent={"id": "hunter"}, side="tiger")
        assert len(site.post(f"{hunted}/reply")["source"]["moves"]) == 1
        for _ in range(6):
            game, sound = Game(rules=SQUARE), []
            while not game.outcome and game.ply < 8:
                move = agent.decide([game])[0].move
                source = {"rules": catalog["default_rules"], "moves": [*map(str, game.moves), move.name]}
                (view,) = site.post("analysis", source=source, agent=RANDOM, plies=[game.ply])
                after = {each.name: -exact[game.after(each).position] for each in game.legal_moves()}
                assert {each["name"]: each["exact"] for each in view["moves"]} == after
                assert view["exact"] == exact[game.position]
                assert bool(view["mistake"]) == (after[move.name] < view["exact"])
                mistakes += bool(view["mistake"])
                if game.turn == Side.TIGER and len(after) > 1 and view["exact"] > -1:
                    sound.append(not view["mistake"])
                game.play(move)
            assert judge_moves(game, Side.TIGER) == (sound, "table")
        assert mistakes


def shuffles(game):
    """Each way to play four plies that lead back to the same position."""
    lines = [game]
    for _ in range(4):
        lines = [line.after(move) for line in lines for move in line.legal_moves()]
    return [line for line in lines if line.position == game.position]


def test_a_win_that_is_thrown_away_by_repetition_is_a_mistake(tmp_path, monkeypatch):
    positions, values, _ = brute_force(OBLONG)
    exact = dict(zip(positions, values.tolist(), strict=True))
    lost = (Game(each, rules=OBLONG) for each in positions if exact[each] < 0 and not each.in_hand)
    # By the table alone, the second player keeps the win at every move.
    once = next(line for start in lost for line in shuffles(start) if exact[line.positions[2]] < 0)
    game = Game(once.position, rules=OBLONG, moves=once.moves * 2)
    assert game.outcome.termination == "repetition"
    with running_site(tmp_path, monkeypatch, OBLONG, small_table(OBLONG).folder) as site:
        names = [move.name for move in game.moves]
        source = {"rules": site.get("catalog")["default_rules"], "position": str(once), "moves": names}
        (view,) = site.post("analysis", source=source, agent=RANDOM, plies=[7])
        assert view["mistake"] == f"{names[-1]} turned a win into a draw."
        *earlier, last = judge_moves(game, once.turn.opponent)[0]
        assert all(earlier) and not last


def test_without_the_table_minimax_judges_accuracy():
    game = Game(moves=FIVE_CAPTURES[:2])  # the goat is put where it is taken at once
    assert judge_moves(game, Side.GOAT) == ([False], "minimax")
    assert judge_moves(game, Side.TIGER) == ([True], "minimax")


def test_a_run_of_the_first_release_shows_with_whatever_it_logged(site):
    shutil.copytree(DATA / "run-v1", site.runs / "old")
    with open(site.runs / "old/metrics.jsonl", "a") as log:
        log.write('{"version": 1, "iteration": 1, "grade/optimal": 0.5, "match/rating": NaN}\n{"cut')
    (listed,) = site.get("catalog")["runs"]
    run = site.get(f"runs/{listed['id']}")
    assert (run["label"], len(run["rules"]["points"])) == (
        "old",
        len(read_info(DATA / "run-v1").rules.board.point_names),
    )
    kept, pruned = run["checkpoints"]
    assert (kept["iteration"], kept["optimal"], round(kept["seconds"], 1)) == (2, None, 4.2)
    assert (pruned["agent"], pruned["optimal"], pruned["rating"]) == (None, 0.5, None)
    player = {"id": kept["agent"], "budget": 0}
    assert site.post("matches", rules=run["rules"]["id"], goat=player, tiger=player)["agent_to_move"]


def test_a_run_that_was_just_trained_shows_its_grades_and_opens_its_recorded_games(site):
    changes = {"iterations": 2, "evaluation.positions": 8, "evaluation.sims": 2, "selfplay.record_games": 3}
    with quickly():
        train_tiny(site.runs / "fresh", changes)
    (listed,) = site.get("catalog")["runs"]
    run = site.get(f"runs/{listed['id']}")
    assert run["checkpoints"][0]["optimal"] == curve(site.runs / "fresh", "grade/optimal")[-1]
    assert len(run["records"]) == 2
    shown = [site.post("timeline", **game["source"]) for game in site.get(f"records/{run['records'][0]}")]
    written = read_games(site.runs / "fresh/games/00000002.pgn")
    assert [each["frames"][-1]["position"] for each in shown] == [str(each.game) for each in written]
    assert len(shown) == 3


def test_runs_of_one_name_in_two_folders_are_told_apart(tmp_path):
    folders = [tmp_path / name / "runs" for name in ("left", "right")]
    for folder in folders:
        save_untrained(folder / "job/checkpoints/00000001.safetensors")
    labels = [run["label"] for run in catalog_view(Catalog([*folders, folders[0]]))["runs"]]
    assert labels == ["left/runs/job", "right/runs/job"]


def test_imported_games_keep_their_numbers_after_one_that_is_cut_short(site):
    whole = site.post("export", source={"rules": "standard", "moves": ["C3", "A1B1"]}, format="pgn")["text"]
    games = site.imported(f"{whole}\n{whole[:-4]}\n{whole}")
    assert [game["label"].split(".")[0] for game in games] == ["1", "3"]
    assert games[0]["source"] == games[1]["source"]


def test_a_second_server_on_one_folder_of_profiles_is_refused(cli, tmp_path, monkeypatch):
    second = []

    def run(sockets):
        monkeypatch.setattr(server, "make_server", lambda _: SimpleNamespace(run=lambda sockets: None))
        second.append(cli("serve", "--port", 0, "--profiles", tmp_path))

    monkeypatch.setattr(server, "make_server", lambda _: SimpleNamespace(run=run))
    assert cli("serve", "--port", 0, "--profiles", tmp_path).status == 0
    assert (second[0].status, second[0].out) == (2, "")
    assert str(tmp_path) in second[0].err


ENDLESS_SEARCH = """
import sys, threading
from baghzero.agents.random_agent import RandomAgent
from baghzero.cli import main
RandomAgent.decide = lambda *_: print("thinking", flush=True) or threading.Event().wait()
main(["serve", "--port", "0", "--profiles", sys.argv[1]])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_the_server_stops_quietly_during_a_search(tmp_path):
    command = [sys.executable, "-c", ENDLESS_SEARCH, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = httpx.URL(process.stdout.readline().strip())
            with httpx.Client(timeout=120, trust_env=False) as client, ThreadPoolExecutor() as pool:
                client.get(address)
                setup = {"rules": "standard", "opponent": RANDOM, "side": "tiger"}
                key = client.post(address.join("/api/games"), json=setup).json()["id"]
                pool.submit(client.post, address.join(f"/api/games/{key}/reply"), json={})
                assert process.stdout.readline() == "thinking\n"
                process.terminate()
                errors = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert errors.splitlines()[1:] == []
    assert process.returncode == 0


def test_errors_speak_of_no_flag_and_no_error_number(site):
    ambiguous = {"text": "C3 A1B1\nB2", "rules": "standard"}
    error = site.refusal("records", **ambiguous)
    assert "moves" in error and "--" not in error
    assert len(site.imported(ambiguous["text"], notation="moves")) == 2
    moved = site.store.folder.rename(site.runs / "profiles")
    site.store.folder.write_text("a file in the folder's place")
    error = site.client.post("/api/profiles", json={"name": "a"}).json()["error"]
    site.store.folder.unlink()
    moved.rename(site.store.folder)
    assert str(site.store.folder) in error and "Errno" not in error


def test_the_server_starts_without_torch():
    script = "import sys, baghzero.play.web.server; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_serve_refuses_a_busy_port_and_missing_folders(site, cli, tmp_path):
    for arguments, words in (
        (["--port", site.url.rpartition(":")[2]], "Choose another with --port"),
        (["--runs", tmp_path / "nowhere"], "There is no folder"),
        (["--table", tmp_path / "nowhere"], "solve"),
    ):
        result = cli("serve", *arguments, "--profiles", tmp_path)
        assert (result.status, words in result.err) == (2, True)


def test_each_shipped_network_is_offered_for_its_own_board_alone(site):
    game = site.new_game(
        rules="aadu-puli", opponent={"id": "pretrained-aadu-puli", "budget": 8}, side="tiger"
    )
    assert len(site.post(f"{game}/reply")["source"]["moves"]) == 1
    for rules, name in (("aadu-puli", "pretrained"), ("standard", "pretrained-aadu-puli")):
        assert "under these rules" in site.refusal("games", rules=rules, opponent={"id": name}, side="tiger")
