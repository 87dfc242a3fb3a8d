"""Follows a how-to guide as its reader would.

A fenced block is saved as a file if the sentence before it ends in "as `NAME`:". An indented line that begins with `$`
is a command, which must succeed. The lines below it are all that it prints, or the beginning if the last one is `...`.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from support import commands
from support.needs import ROOT

STEP = re.compile(
    r"as\s`(?P<file>[^`]+)`:\n\n```\w*\n(?P<content>(?s:.*?))^```"
    r"|^    \$ (?P<command>.*)\n(?P<shown>(?:    [^$].*\n)*)",
    re.MULTILINE,
)


class Guide:
    def __init__(self, name, place, monkeypatch):
        self.text = (ROOT / f"docs/how-to/{name}.md").read_text(encoding="utf-8")
        self.printed = {}
        self._place, self._monkeypatch = place, monkeypatch
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    def fill_in(self, placeholder, value):
        assert placeholder in self.text
        self.text = self.text.replace(placeholder, str(value))

    def follow(self, heading=None):
        """Take the steps of the whole page, or of the section whose heading begins so."""
        text = self.text.split(f"\n## {heading}")[1].split("\n## ")[0] if heading else self.text
        steps = list(STEP.finditer(text))
        assert steps
        for step in steps:
            if step["file"]:
                self._place.file(step["file"], step["content"])
                continue
            printed = self.run(step["command"]).splitlines()
            shown = [line[4:] for line in step["shown"].splitlines()]
            if shown[-1:] == ["..."]:
                printed[len(shown) - 1 :] = ["..."]
            assert not shown or printed == shown, "\n".join([step["command"], *printed])

    def run(self, command):
        program, *arguments = shlex.split(command, comments=True)
        if program == "export":
            self._monkeypatch.setenv(*arguments[0].split("=", 1))
            return ""
        if program == "intakt":
            done = commands.run(self._place, *arguments)
        else:
            where = {"cwd": self._place.folder, "env": self._place.env}
            done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, **where)
            # psql ends with status 0 even if a statement of its file fails.
            assert done.returncode == 0 and "ERROR:" not in done.stderr, done.stdout + done.stderr
        self.printed[command] = done.stdout + done.stderr
        return self.printed[command]
