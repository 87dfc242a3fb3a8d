"""`python -m campaign`. The exit status is 0 only if nothing went wrong."""

import argparse
import json
import os
import shutil
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path

from support.pubsub import emulator_command

from campaign import replica
from campaign.faults import SHARES
from campaign.launcher import GATES
from campaign.run import run_loads, run_replica, run_sources
from campaign.source_faults import shares_for
from campaign.source_rig import SOURCES


def parsed():
    parser = argparse.ArgumentParser(prog="python -m campaign", description="Runs the fault campaign.")
    add = parser.add_argument
    add("--faults", type=int, default=500, help="how many must hit live work (default 500)")
    add("--seed", type=int, default=1, help="decides the values and the order of the faults")
    add("--sources", nargs="*", choices=SOURCES, help="strike `intakt run` on these sources, or all, in place of loads")
    add("--replica", action="store_true", help="strike a replica of pgbench's database, in place of loads")
    add("--only", nargs="+", metavar="KIND", help="fire only these kinds of fault")
    add("--gate-off", choices=GATES, help="switch a gate off, which must make the campaign fail")
    add("--no-pubsub", action="store_true", help="leave out the emulator, as where it is not installed")
    add("--json", action="store_true", help="print the findings as one object")
    arguments = parser.parse_args()
    arguments.sources = SOURCES if arguments.sources == [] else arguments.sources
    shares = replica.SHARES if arguments.replica else shares_for(arguments.sources) if arguments.sources else SHARES
    names = [kind.__name__ for kind in shares]
    if set(arguments.only or ()) - set(names):
        parser.error(f"--only takes {', '.join(names)}")
    return arguments, {kind: share for kind, share in shares.items() if kind.__name__ in (arguments.only or names)}


def main():
    arguments, shares = parsed()
    # Nothing may reach the database, the bucket or the webhook of whoever runs this.
    for name in [name for name in os.environ if name.startswith(("INTAKT_", "PG", "AWS_", "GOOGLE_", "PUBSUB_"))]:
        del os.environ[name]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its servers are stopped
    folder = Path(tempfile.mkdtemp(prefix="intakt-campaign-"))
    if arguments.replica:
        run = run_replica
    elif arguments.sources:
        run = partial(run_sources, sources=arguments.sources)
    else:
        run = partial(run_loads, pubsub=bool(emulator_command()) and not arguments.no_pubsub)
    findings = run(
        folder,
        faults=arguments.faults,
        seed=arguments.seed,
        shares=shares,
        gate_off=arguments.gate_off,
        on_fault=lambda hits: sys.stderr.isatty() and print(f"{hits} faults", end="\r", file=sys.stderr),
    )
    print(json.dumps(findings) if arguments.json else describe(findings))
    if findings["problems"] and not arguments.gate_off:
        print(f"The database, the files and the log are kept in {folder}", file=sys.stderr)
    else:
        shutil.rmtree(folder)
    return int(bool(findings["problems"]))


def describe(findings):
    lines = [f"{'fault':24}{'fired':>7}{'hit':>7}"]
    lines += [f"{name:24}{count['fired']:7}{count['hit']:7}" for name, count in findings["faults"].items()]
    lines += [
        "{files:,} deliveries with {values:,} values made {writes:,} writes in {seconds} s".format(**findings),
        "job events: " + ", ".join(f"{count} {event}" for event, count in sorted(findings["job_events"].items())),
        *["messages were repeated through Pub/Sub too"] * findings.get("pubsub", False),
        "{lost:,} lost, {duplicated:,} duplicated".format(**findings),
        f"{findings['wrong_states'].total():,} wrong reads at a write",
        f"verify --deep is {'clean' if findings['verified'] else 'not clean'}",
        *(f"FAILED: {problem}" for problem in findings["problems"]),
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    sys.exit(main())
