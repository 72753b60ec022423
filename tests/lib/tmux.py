"""A real terminal: a shell in a tmux server of the test's own."""

import contextlib
import os
import shlex
import tempfile
import time
from pathlib import Path

from support import PERFREEL, peer, run

PROMPT = "ready$"


class Terminal:
    def __init__(self, socket):
        self.socket = socket

    def tmux(self, *arguments):
        return run(peer("tmux"), "-u", "-f", "/dev/null", "-S", self.socket, *arguments,
                   env={**os.environ, "LANG": "C.UTF-8", "LC_ALL": "", "PS1": PROMPT}).stdout

    def lines(self, *flags):
        return [line.rstrip() for line in self.tmux("capture-pane", "-p", *flags).splitlines()]

    def is_whole(self, lines):
        """ncurses draws in many writes, so a screen is whole only once the program sleeps."""
        with contextlib.suppress(OSError, ValueError):  # not started yet, or gone
            stat = Path(f"/proc/{int(Path('pid').read_text())}/stat").read_text()
            if stat.rpartition(") ")[2][0] in "RD":
                return False
        return lines == self.lines()

    def wait_for(self, wanted, absent=None):
        """Returns the screen once it has this text, or a function accepts its lines."""
        deadline = time.monotonic() + 60
        while True:
            lines = self.lines()
            text = "\n".join(lines)
            if (self.is_whole(lines) and not (absent and absent in text)
                    and (wanted(lines) if callable(wanted) else wanted in text)):
                return lines
            assert time.monotonic() < deadline, f"no {wanted!r} in:\n{text}"
            time.sleep(0.02)

    def press(self, *keys):
        for key in keys:
            self.tmux("send-keys", key)
            if key == "Escape":  # or it would start an escape sequence
                time.sleep(0.2)

    def type(self, text):
        self.tmux("send-keys", "-l", text)
        self.press("Enter")

    def start(self, *arguments, before=""):
        """Runs perfreel, which writes its pid to the file `pid`."""
        command = shlex.join(map(str, [PERFREEL, *arguments]))
        with open("command", "w") as script:
            script.write(f"echo $$ > pid; exec {command}")
        self.type(f"clear; stty -g > modes; {before} sh command; echo exit=$?")

    def check_restored(self, status=0):
        lines = self.wait_for(f"exit={status}")
        assert self.tmux("display", "-p", "#{alternate_on} #{cursor_flag}").strip() == "0 1"
        self.press("C-u")  # a key that the program never read is left for the shell
        self.type("stty -g | cmp - modes && echo modes=$?")
        self.wait_for("modes=0")
        return lines


@contextlib.contextmanager
def terminal(width=80, height=24):
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:  # a socket's path is short
        own = Terminal(f"{directory}/socket")
        own.tmux("new", "-d", "-x", width, "-y", height, "-c", os.getcwd(), "dash -i")
        try:
            yield own
        finally:
            own.tmux("kill-server")
