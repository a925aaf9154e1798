"""Train from Python on the South Indian board, then put the checkpoint to use.

python examples/train_from_python.py [PRESET or FILE]
"""

import sys

from baghzero.agents import load_agent
from baghzero.env import Game, render_image, render_text
from baghzero.training import train

RULES = "aadu-puli"

if __name__ == "__main__":
    run = train(sys.argv[1] if len(sys.argv) > 1 else "smoke", overrides={"rules": RULES, "seed": 1})

    agent, game = load_agent(f"{run}:sims=50"), Game(rules=RULES)
    (opening,) = agent.decide([game])
    render_image(game, weights=opening.policy).save(run / "opening.png")
    print(f"It opens with {opening.move}, worth {opening.value:+.2f} to the goats. See {run / 'opening.png'}")

    while not game.outcome:
        game.play(agent.decide([game])[0].move)
    print(render_text(game))
