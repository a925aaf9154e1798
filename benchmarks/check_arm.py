"""Run the tests of the rules, the searches and inference on ARM64, emulated on another Linux machine.

    python benchmarks/check_arm.py FOLDER [PYTEST ARGUMENTS]

It needs `qemu-aarch64` (Debian's qemu-user) and `micromamba`. FOLDER gets an ARM64 Python from conda-forge,
the libraries and the compiled kernels, and is reused. Arguments replace the list of tests.
"""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TESTS = (
    "tests/agents/test_patterns.py",  # first the kernels that use vector instructions directly
    "tests/agents/test_network.py",
    "tests/env/test_game.py",
    "tests/env/test_batches.py",
    "tests/env/test_rules_model.py",
    "tests/env/test_rules_spec.py",
    "tests/agents/search",
    "tests/agents/test_neural.py",
)
STARTS_ANOTHER_PYTHON = "tests/env/test_game.py::test_the_environment_imports_no_torch"
TORCH = "torch==2.9.1"  # its ARM64 wheel is for CPUs, where the pinned one's brings gigabytes of CUDA
TORCH_NEEDS = ("fsspec", "jinja2", "networkx", "sympy")
PROCESSOR = "neoverse-n1"  # as in AWS Graviton 2. qemu's default has features that are slow to emulate
GLIBC_MINOR = 28
PRINT_TARGET = "import llvmlite.binding as llvm; print(llvm.get_process_triple())"


def install(folder: Path) -> None:
    python = f"python={sys.version_info.major}.{sys.version_info.minor}"
    packages = [python, f"sysroot_linux-aarch64=2.{GLIBC_MINOR}", "libstdcxx"]
    create = ["micromamba", "create", "--yes", "--quiet", "--channel=conda-forge", "--platform=linux-aarch64"]
    subprocess.run([*create, "--prefix", folder / "python", *packages], check=True)

    pins = (ROOT / "constraints.txt").read_text().splitlines()
    (folder / "pins.txt").write_text("\n".join(TORCH if pin.startswith("torch==") else pin for pin in pins))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    libraries = [name for name in project["dependencies"] if not name.startswith("torch")]
    libraries += [*project["optional-dependencies"]["web"], "httpx", "hypothesis", "pytest"]
    platforms = ["2014", *(f"_2_{minor}" for minor in range(17, GLIBC_MINOR + 1))]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:"]
    pip += [f"--platform=manylinux{platform}_aarch64" for platform in platforms]
    pip += ["--target", str(folder / "libraries"), "--constraint", str(folder / "pins.txt")]
    # pip would read torch's requirements as for this machine, and add x86's CUDA libraries.
    subprocess.run([*pip, *libraries, *TORCH_NEEDS], check=True)
    subprocess.run([*pip, "--no-deps", TORCH], check=True)
    (folder / "libraries" / "baghzero").symlink_to(ROOT)


def main(folder: Path, tests: list[str]) -> None:
    if not (folder / "libraries" / "baghzero").exists():
        install(folder)
    system = folder / "python" / "aarch64-conda-linux-gnu" / "sysroot"
    python = ["qemu-aarch64", "-cpu", PROCESSOR, "-L", str(system), str(folder / "python" / "bin" / "python")]
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(folder / "libraries"),
        "BAGHZERO_CACHE": str(folder / "cache"),
        "OMP_NUM_THREADS": "1",
    }
    target = subprocess.check_output([*python, "-c", PRINT_TARGET], env=environment, text=True).strip()
    if not target.startswith("aarch64"):
        sys.exit(f"The kernels would be compiled for {target}, and not for ARM64.")
    pytest = ["-m", "pytest", "--verbose", "--deselect", STARTS_ANOTHER_PYTHON, *(tests or TESTS)]
    if subprocess.run([*python, *pytest], env=environment, cwd=ROOT).returncode:
        sys.exit(f"Not all the tests passed on {target}.")
    print(f"The tests passed on {target}.")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
