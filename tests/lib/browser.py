"""Drives headless Chromium through its DevTools pipe, with real clicks and keys."""

import base64
import json
import os
import select
import shutil
import subprocess
from pathlib import Path

from support import need

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe"]
TIMEOUT_SECONDS = 120


class Browser:
    def __init__(self, directory):
        program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        need(program, "Chromium is not installed; see tools/install-packages")
        flags = FLAGS + ["--no-sandbox"] * (os.geteuid() == 0) + [f"--user-data-dir={directory}"]
        # Chromium reads commands from fd 3, and replies on fd 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", program, *flags],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.unread, self.events, self.calls, self.session = b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        self.process.stdin.close()
        self.process.stdout.close()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], TIMEOUT_SECONDS)[0], "no answer"
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        self.events += [message] * ("method" in message)
        return message

    def call(self, method, **params):
        self.calls += 1
        command = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self.receive()).get("id") != self.calls:
            pass
        assert "error" not in message, message
        return message["result"]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event["method"] in methods]

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def settle(self):
        """Waits for the page, which computes a change in one frame and draws it in the next."""
        self.evaluate("(async () => { for (const _ of 'abc') "
                      "await new Promise(requestAnimationFrame); })()")
        complaints = self.seen("Runtime.exceptionThrown") + [
            log for log in self.seen("Log.entryAdded") if log["entry"]["level"] == "error"]
        assert not complaints, complaints

    def open(self, path, width=1200, height=700, scheme="light", motion="reduce"):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[
            {"name": "prefers-color-scheme", "value": scheme},
            {"name": "prefers-reduced-motion", "value": motion}])
        self.events.clear()
        self.call("Page.navigate", url=Path(path).resolve().as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()
        self.settle()

    def each(self, selector, script="e.textContent"):
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {script})")

    def text(self, selector):
        return self.each(selector)[0]

    def mouse(self, kind, selector, across=0.5, down=8):
        """`across` is a fraction of the element's width, and `down` is in pixels from its top."""
        box = self.each(selector, "e.getBoundingClientRect().toJSON()")[0]
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", button="left", clickCount=1,
                  x=box["x"] + box["width"] * across, y=box["y"] + down)
        self.settle()

    def click(self, *target):
        self.mouse("Pressed", *target)
        self.mouse("Released", *target)

    def drag(self, selector, start, end):
        for kind, across in (("Pressed", start), ("Moved", end), ("Released", end)):
            self.mouse(kind, selector, across, 30)

    def press(self, *keys):
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=key * (len(key) == 1))
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)
        self.settle()

    def choose(self, menu, words):
        """Selects the first option whose text starts with `words`."""
        self.each(menu, f"(e.value = [...e.options].find(o => o.text.startsWith("
                        f"{json.dumps(words)})).value, e.dispatchEvent(new Event('change')))")
        self.settle()

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
