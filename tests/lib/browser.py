"""Drives headless Chromium and Firefox, with real clicks and keys."""

import base64
import json
import os
import select
import shutil
import socket
import subprocess
import time
from pathlib import Path
from typing import Any

CHROMIUM_FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe"]
# Under Marionette, Firefox itself turns off its updates and its first-run pages.
FIREFOX_PREFERENCES = {
    "marionette.port": 0, "network.dns.disabled": True, "toolkit.telemetry.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False, "ui.prefersReducedMotion": 1,
    "network.captive-portal-service.enabled": False, "network.connectivity-service.enabled": False,
    "browser.download.folderList": 2, "browser.download.alwaysOpenPanel": False,
    "browser.download.viewableInternally.enabledTypes": ""}
WEBDRIVER_KEYS = {"Backspace": "\ue003", "Tab": "\ue004", "Enter": "\ue006", "Escape": "\ue00c",
                  "ArrowLeft": "\ue012", "ArrowUp": "\ue013", "ArrowRight": "\ue014",
                  "ArrowDown": "\ue015"}
TIMEOUT_SECONDS = 120


def find_chromium() -> str | None:
    return shutil.which("chromium-headless-shell") or shutil.which("chromium")


def find_firefox() -> str | None:
    return shutil.which("firefox-esr") or shutil.which("firefox")


class Browser:
    """What is the same for both. Files that a page saves appear in `downloads`."""

    process: "subprocess.Popen[bytes]"

    def __init__(self, directory: Path) -> None:
        self.downloads = directory / "downloads"
        self.downloads.mkdir()

    def evaluate(self, expression: str) -> Any:
        raise NotImplementedError

    def move_mouse(self, kind: str, x: float, y: float) -> None:
        raise NotImplementedError

    def complaints(self) -> list[Any]:
        raise NotImplementedError

    def wait_for_exit(self) -> None:
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def settle(self) -> None:
        """Waits for the page, which computes a change in one frame and draws it in the next."""
        self.evaluate("(async () => { for (const _ of 'abc') "
                      "await new Promise(requestAnimationFrame); })()")
        assert not self.complaints(), self.complaints()

    def each(self, selector: str, script: str = "e.textContent") -> Any:
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {script})")

    def text(self, selector: str) -> Any:
        return self.each(selector)[0]

    def mouse(self, kind: str, selector: str, across: float = 0.5, down: float = 8) -> None:
        """`across` is a fraction of the element's width, and `down` is in pixels from its top."""
        box = self.each(selector, "e.getBoundingClientRect().toJSON()")[0]
        self.move_mouse(kind, box["x"] + box["width"] * across, box["y"] + down)
        self.settle()

    def click(self, *target: Any) -> None:
        self.mouse("Pressed", *target)
        self.mouse("Released", *target)

    def drag(self, selector: str, start: float, end: float, top: int = 30, foot: int = 30) -> None:
        self.mouse("Pressed", selector, start, top)
        self.mouse("Moved", selector, end, foot)
        self.mouse("Released", selector, end, foot)

    def choose(self, menu: str, words: str) -> None:
        """Selects the first option whose text starts with `words`."""
        self.each(menu, f"(e.value = [...e.options].find(o => o.text.startsWith("
                        f"{json.dumps(words)})).value, e.dispatchEvent(new Event('change')))")
        self.settle()

    def back(self) -> None:
        """One step back within the page."""
        self.evaluate("new Promise(done => { addEventListener('popstate', () => done()); "
                      "history.back(); })")
        self.settle()


class Chromium(Browser):
    """Through its DevTools pipe."""

    def __init__(self, program: str, directory: Path) -> None:
        super().__init__(directory)
        flags = [*CHROMIUM_FLAGS, *["--no-sandbox"] * (os.geteuid() == 0),
                 f"--user-data-dir={directory}"]
        # Chromium reads commands from fd 3, and replies on fd 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", program, *flags],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert self.process.stdin and self.process.stdout
        self.commands, self.replies = self.process.stdin, self.process.stdout
        self.unread, self.calls = b"", 0
        self.events: list[Any] = []
        self.session: dict[str, str] = {}
        self.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(self.downloads))
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self) -> None:
        self.commands.close()
        self.replies.close()
        self.wait_for_exit()

    def receive(self) -> Any:
        while b"\0" not in self.unread:
            assert select.select([self.replies], [], [], TIMEOUT_SECONDS)[0], "no answer"
            more = os.read(self.replies.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        self.events += [message] * ("method" in message)
        return message

    def call(self, method: str, **params: Any) -> Any:
        self.calls += 1
        command = {"id": self.calls, "method": method, "params": params, **self.session}
        self.commands.write(json.dumps(command).encode() + b"\0")
        self.commands.flush()
        while (message := self.receive()).get("id") != self.calls:
            pass
        assert "error" not in message, message
        return message["result"]

    def seen(self, *methods: str) -> list[Any]:
        return [event["params"] for event in self.events if event["method"] in methods]

    def evaluate(self, expression: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def complaints(self) -> list[Any]:
        return self.seen("Runtime.exceptionThrown") + [
            log for log in self.seen("Log.entryAdded") if log["entry"]["level"] == "error"]

    def load(self, method: str, **params: Any) -> None:
        self.events.clear()
        self.call(method, **params)
        while not self.seen("Page.loadEventFired", "Page.frameNavigated")[1:] and not any(
                page.get("type") == "BackForwardCacheRestore"
                for page in self.seen("Page.frameNavigated")):
            self.receive()
        self.settle()

    def visit(self, url: str) -> None:
        self.load("Page.navigate", url=url)

    def open(self, path: str | Path, fragment: str = "", width: int = 1200, height: int = 700,
             scheme: str = "light", motion: str = "reduce") -> None:
        self.visit("about:blank")
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[
            {"name": "prefers-color-scheme", "value": scheme},
            {"name": "prefers-reduced-motion", "value": motion}])
        self.visit(Path(path).resolve().as_uri() + fragment)

    def reload(self) -> None:
        self.load("Page.reload")

    def return_from_another_page(self) -> None:
        history = self.call("Page.getNavigationHistory")
        self.load("Page.navigateToHistoryEntry",
                  entryId=history["entries"][history["currentIndex"] - 1]["id"])

    def move_mouse(self, kind: str, x: float, y: float) -> None:
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", button="left", clickCount=1,
                  x=x, y=y)

    def press(self, *keys: str) -> None:
        for key in keys:
            text = key if len(key) == 1 else "\r" * (key == "Enter")
            code = {"Backspace": 8, "Tab": 9, "Enter": 13}.get(key, 0)
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text,
                      windowsVirtualKeyCode=code)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)
        self.settle()

    def screenshot(self, path: str) -> None:
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


class Firefox(Browser):
    """Through Marionette, on a loopback port."""

    def __init__(self, program: str, directory: Path) -> None:
        super().__init__(directory)
        preferences = {**FIREFOX_PREFERENCES, "browser.download.dir": str(self.downloads)}
        (directory / "user.js").write_text("".join(
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences.items()))
        self.process = subprocess.Popen(
            [program, "--headless", "--marionette", "--no-remote", "--profile", directory],
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            env={**os.environ, "HOME": str(directory), "MOZ_CRASHREPORTER_DISABLE": "1"})
        port, deadline = directory / "MarionetteActivePort", time.monotonic() + TIMEOUT_SECONDS
        while not (port.exists() and port.read_text()):
            assert self.process.poll() is None and time.monotonic() < deadline, "no Firefox"
            time.sleep(0.05)
        self.socket = socket.create_connection(("127.0.0.1", int(port.read_text())),
                                               TIMEOUT_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.replies = self.socket.makefile("rb")
        self.receive()
        self.call("NewSession")

    def close(self) -> None:
        self.replies.close()
        self.socket.close()
        self.process.terminate()
        self.wait_for_exit()

    def receive(self) -> Any:
        size = b""
        while (byte := self.replies.read(1)) != b":":
            assert byte, "Firefox has ended"
            size += byte
        return json.loads(self.replies.read(int(size)))

    def call(self, command: str, **params: Any) -> Any:
        message = json.dumps([0, 1, f"WebDriver:{command}", params]).encode()
        self.socket.sendall(b"%d:%s" % (len(message), message))
        _, _, error, result = self.receive()
        assert not error, error
        return result

    def evaluate(self, expression: str) -> Any:
        return self.call("ExecuteScript", script=f"return ({expression})", args=[])["value"]

    def complaints(self) -> list[Any]:
        """Those since the page loaded. One that came sooner leaves the page blank."""
        return list(self.evaluate("window.complaints ??= (addEventListener('error', "
                                  "e => window.complaints.push(e.message)), [])"))

    def load(self, command: str, **params: Any) -> None:
        self.call(command, **params)
        self.settle()

    def visit(self, url: str) -> None:
        self.load("Navigate", url=url)

    def open(self, path: str | Path, fragment: str = "", width: int = 1200,
             height: int = 700) -> None:
        self.call("Navigate", url="about:blank")
        chrome = self.evaluate("outerHeight - innerHeight")
        self.call("SetWindowRect", width=width, height=height + chrome)
        self.visit(Path(path).resolve().as_uri() + fragment)

    def reload(self) -> None:
        self.load("Refresh")

    def return_from_another_page(self) -> None:
        self.load("Back")

    def move_mouse(self, kind: str, x: float, y: float) -> None:
        actions = [{"type": "pointerMove", "x": round(x), "y": round(y)}]
        if kind != "Moved":
            actions.append({"type": "pointerDown" if kind == "Pressed" else "pointerUp",
                            "button": 0})
        self.call("PerformActions",
                  actions=[{"type": "pointer", "id": "mouse", "actions": actions}])

    def press(self, *keys: str) -> None:
        actions = [{"type": kind, "value": WEBDRIVER_KEYS.get(key, key)}
                   for key in keys for kind in ("keyDown", "keyUp")]
        self.call("PerformActions", actions=[{"type": "key", "id": "keys", "actions": actions}])
        self.settle()

    def screenshot(self, path: str) -> None:
        Path(path).write_bytes(base64.b64decode(self.call("TakeScreenshot", full=False)["value"]))
