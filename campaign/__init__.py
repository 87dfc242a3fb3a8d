"""Injects faults into a running Intakt, and checks every value against an oracle. See docs/how-it-works/faults.md."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))  # for the tests' servers and rigs
