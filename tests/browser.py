"""Drives headless Chromium through the DevTools protocol, over a pair of pipes."""

import base64
import json
import os
import subprocess
import tempfile

# Chromium reads commands from descriptor 3 and answers on 4.
WITH_PIPES = 'exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null'
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),  # it has no sandbox for root
]


class Browser:
    """One tab. `errors` collects what its pages throw or log, and `requests` what they load."""

    def __init__(self, chromium):
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.process = subprocess.Popen(
            ["sh", "-c", WITH_PIPES, chromium, *FLAGS, f"--user-data-dir={self.profile.name}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.unread = b""
        self.last_id = 0
        self.session = {}
        self.errors, self.requests, self.loaded = [], [], False
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **tab, flatten=True)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")

    def close(self):
        self.process.communicate(timeout=60)  # it ends when its pipe closes
        self.profile.cleanup()

    def receive(self):
        while b"\0" not in self.unread:
            more = self.process.stdout.read1()
            assert more, "Chromium ended"
            self.unread += more
        packet, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(packet)
        event = message.get("method")
        if event in ("Runtime.exceptionThrown", "Log.entryAdded", "Runtime.consoleAPICalled"):
            self.errors.append(message["params"])
        elif event == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        elif event == "Page.loadEventFired":
            self.loaded = True
        return message

    def call(self, method, **params):
        self.last_id += 1
        command = {"id": self.last_id, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self.receive()).get("id") != self.last_id:
            pass
        assert "error" not in message, message
        return message["result"]

    def open(self, path, *, theme="light", width=1280, height=900):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **screen)
        preference = {"name": "prefers-color-scheme", "value": theme}
        self.call("Emulation.setEmulatedMedia", features=[preference])
        self.errors, self.requests, self.loaded = [], [], False
        self.call("Page.navigate", url=path.as_uri())
        while not self.loaded:
            self.receive()

    def evaluate(self, script):
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def settle(self):
        """Waits until the page has been drawn."""
        self.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def each(self, selector, expression="e.textContent"):
        """The expression's value for each element `e` that matches."""
        matching = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{matching}.map((e) => {expression})")

    def click(self, selector, *, across=0.5):
        """With the mouse, near the element's top, so it must be visible and not covered."""
        script = "(e.scrollIntoView({block: 'nearest'}), e.getBoundingClientRect().toJSON())"
        box = self.evaluate(f"((e) => {script})(document.querySelector({json.dumps(selector)}))")
        place = {"x": box["x"] + box["width"] * across, "y": box["y"] + min(box["height"] / 2, 10)}
        for kind in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)
        self.settle()

    def press(self, key):
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key)
        self.settle()

    def enter(self, selector, value):
        change = f"(e.value = {json.dumps(str(value))}, e.dispatchEvent(new Event('input')))"
        assert self.each(selector, change) == [True]
        self.settle()

    def screenshot(self, path):
        self.settle()
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
