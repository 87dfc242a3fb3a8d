"""Sets up `.venv` with nothing but Python, then does one job in it.

python3 dev.py example           load the example exports
python3 dev.py test [ARG...]     run the tests
python3 dev.py lint              run ruff, mypy and import-linter
python3 dev.py bench [ARG...]    run the benchmark
python3 dev.py docs              write docs/reference/commands.md from the command line's own help
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
JOBS = {
    "example": [["python", "examples/tour.py"]],
    # More workers than cores, since many tests wait for a server.
    "test": [["python", "-m", "pytest", "-n", "3", "--dist", "loadfile", "-m", "not long"]],
    "lint": [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
    "docs": [["python", "docs/commands.py"]],
    "bench": [["python", "benchmarks/load.py"]],
}


def set_up() -> None:
    inputs = [str(ROOT).encode(), *((ROOT / name).read_bytes() for name in ("requirements-dev.txt", "pyproject.toml"))]
    wanted, stamp = hashlib.sha256(b"\0".join(inputs)).hexdigest(), VENV / "installed"
    if not (PYTHON.exists() and stamp.exists() and stamp.read_text() == wanted):
        print("Installing into .venv; this takes a minute, once.", file=sys.stderr)
        # Without pip, an earlier attempt was cut short or another tool made the folder.
        if not (PYTHON.exists() and (PYTHON.parent / "pip").exists()):
            venv.create(VENV, symlinks=True, with_pip=True)
        run("python", "-m", "pip", "install", "--quiet", "-r", "requirements-dev.txt", "-e", ".")
        stamp.write_text(wanted)
    # pip compiles what it installs, but not an editable project.
    run("python", "-m", "compileall", "-q", "src")


def run(program: str, *arguments: str) -> None:
    env = {**os.environ, "PATH": f"{PYTHON.parent}{os.pathsep}{os.environ.get('PATH', '')}"}
    if status := subprocess.call([PYTHON.parent / program, *arguments], cwd=ROOT, env=env):
        sys.exit(status)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Intakt needs Python 3.11 or newer.")
    if len(sys.argv) < 2 or sys.argv[1] not in JOBS:
        sys.exit(__doc__)
    set_up()
    for command in JOBS[sys.argv[1]]:
        run(*command, *sys.argv[2:])


if __name__ == "__main__":
    main()
