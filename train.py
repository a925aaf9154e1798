"""The front door: `python train.py ARGS` is `baghzero train ARGS`."""

import sys

if __name__ == "__main__":
    try:
        from baghzero.cli import main
    except ModuleNotFoundError as error:
        sys.exit(f"{error.name} is not installed here. Run `make train`, or `pip install -e .` first.")
    main(["train", *sys.argv[1:]])
