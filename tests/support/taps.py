"""Singer taps: two real ones, which .ci/run installs, and one that says what a test tells it to."""

import json
import sys

from support.needs import ROOT, need

SCRIPTED = """
import json, os, pathlib, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
script = json.loads(pathlib.Path("script.json").read_text())
if "--discover" in sys.argv:
    sys.exit(print(json.dumps({"streams": script["catalog"]})) if script["catalog"] else "unrecognized arguments")
given = {flag: json.loads(pathlib.Path(path).read_text()) for flag, path in zip(sys.argv[1::2], sys.argv[2::2])}
pathlib.Path("given.json").write_text(json.dumps({**given, "arguments": sys.argv, "env": list(os.environ)}))
for line in script["lines"]:
    if line == "terminate":
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(60)
    print(line if isinstance(line, str) else json.dumps(line), flush=True)
print(script["says"], file=sys.stderr)
sys.exit(script["status"])
"""


def real_tap(package, program):
    path = ROOT / ".tools" / "taps" / package / "bin" / program
    need(path.exists(), f"{package} is missing. Run tests/sources/install-taps")
    return str(path)


class ScriptedTap:
    def __init__(self, place, **settings):
        self._place = place
        self.source = {"type": "singer", "command": [sys.executable, str(place.file("tap.py", SCRIPTED))], **settings}

    def says(self, *lines, catalog=None, status=0, log=""):
        script = {"lines": lines, "catalog": catalog, "status": status, "says": log}
        self._place.file("script.json", json.dumps(script))

    @property
    def given(self):
        return json.loads((self._place.folder / "given.json").read_text())


def entry(stream, method, **about):
    metadata = [{"breadcrumb": [], "metadata": {"forced-replication-method": method, **about}}]
    return {"tap_stream_id": stream, "stream": stream, "schema": {}, "metadata": metadata}


def schema(stream, key=("id",), bookmark=None, **properties):
    properties = {"id": {"type": "integer"}, **properties}
    message = {"type": "SCHEMA", "stream": stream, "schema": {"properties": properties}, "key_properties": key}
    return message | ({"bookmark_properties": [bookmark]} if bookmark else {})


def record(stream, id_, version=None, **fields):
    return {"type": "RECORD", "stream": stream, "record": {"id": id_, **fields}, "version": version}


def state(**bookmarks):
    return {"type": "STATE", "value": {"bookmarks": bookmarks}}
