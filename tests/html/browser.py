"""Drives a headless Chromium through its debugging pipe.

As a command, it takes a picture of a whole page: browser.py PAGE PICTURE [--width N] [--dark] [--click SELECTOR]...
"""

import argparse
import base64
import fcntl
import json
import os
import select
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
TIMEOUT_SECONDS = 90
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
    "--remote-debugging-pipe",
]
KEY_CODES = {"Tab": 9, "Enter": 13, "ArrowDown": 40}


class Browser:
    """One tab. `problems` and `requests` are those of the page that was last opened."""

    def __init__(self):
        self.profile = tempfile.TemporaryDirectory(prefix="ldb-chromium-", ignore_cleanup_errors=True)
        self.log = Path(self.profile.name) / "log"
        its_input, self.commands = os.pipe()
        self.answers, its_output = os.pipe()

        def place_pipes():  # Chromium reads descriptor 3 and writes descriptor 4
            copies = [fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, 5) for each in (its_input, its_output)]
            os.dup2(copies[0], 3)
            os.dup2(copies[1], 4)

        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [CHROMIUM, *FLAGS, *as_root, f"--user-data-dir={self.profile.name}", "about:blank"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                close_fds=False,
                preexec_fn=place_pipes,
            )
        os.close(its_input)
        os.close(its_output)
        self.unread, self.last_id, self.tab = b"", 0, None
        self.problems, self.requests, self.is_loaded = [], [], False
        try:
            target = self.call("Target.createTarget", url="about:blank")["targetId"]
            self.tab = self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
            for domain in ("Page", "Runtime", "Log", "Network"):
                self.call(f"{domain}.enable")
        except BaseException:
            self.close()
            raise

    def close(self):
        os.close(self.commands)  # upon which Chromium exits
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait(TIMEOUT_SECONDS)
        os.close(self.answers)
        self.profile.cleanup()

    def receive(self, deadline):
        while b"\0" not in self.unread:
            is_ready = select.select([self.answers], [], [], max(0, deadline - time.monotonic()))[0]
            received = os.read(self.answers, 1 << 20) if is_ready else b""
            if not received:
                raise RuntimeError(f"Chromium gave no answer. It wrote:\n{self.log.read_text(errors='replace')}")
            self.unread += received
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        event, details = message.get("method"), message.get("params")
        if event in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
            self.problems.append(details)
        elif event == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        elif event == "Page.loadEventFired":
            self.is_loaded = True
        return message

    def call(self, method, **parameters):
        self.last_id += 1
        command = {"id": self.last_id, "method": method, "params": parameters}
        os.write(self.commands, json.dumps(command | ({"sessionId": self.tab} if self.tab else {})).encode() + b"\0")
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while (message := self.receive(deadline)).get("id") != self.last_id:
            pass
        if "error" in message:
            raise RuntimeError(f"{method} failed: {message['error']}")
        return message["result"]

    def open(self, page, width=1400, dark=False):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False)
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.call("Emulation.setEmulatedMedia", features=[scheme])
        self.problems, self.requests, self.is_loaded = [], [], False
        self.call("Page.navigate", url=Path(page).resolve().as_uri())
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not self.is_loaded:
            self.receive(deadline)

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in answer:
            raise RuntimeError(f"{expression} failed: {answer['result'].get('description')}")
        return answer["result"].get("value")

    def each(self, selector, expression):
        """The value of the expression for `it`, each visible element that matches."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.filter((it) => it.checkVisibility()).map((it) => {expression})")

    def texts(self, selector):
        return self.each(selector, "it.textContent")

    def hover(self, selector, index=0):
        x, y = self.evaluate(
            f"""(async () => {{
                const it = document.querySelectorAll({json.dumps(selector)})[{index}];
                it.scrollIntoView({{block: 'center'}});
                await new Promise(requestAnimationFrame);
                const box = it.getBoundingClientRect();
                return [box.x + box.width / 2, box.y + box.height / 2];
            }})()"""
        )
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        return x, y

    def click(self, selector, index=0):
        x, y = self.hover(selector, index)
        for step in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=step, x=x, y=y, button="left", clickCount=1)

    def press(self, key):
        details = {"key": key, "windowsVirtualKeyCode": KEY_CODES[key]}
        self.call("Input.dispatchKeyEvent", type="keyDown", text="\r" if key == "Enter" else "", **details)
        self.call("Input.dispatchKeyEvent", type="keyUp", **details)

    def picture(self):
        whole = self.call("Page.getLayoutMetrics")["cssContentSize"] | {"scale": 1}
        return base64.b64decode(self.call("Page.captureScreenshot", clip=whole, captureBeyondViewport=True)["data"])


def main():
    parser = argparse.ArgumentParser(description="Takes a picture of a whole page, as a PNG file.")
    parser.add_argument("page")
    parser.add_argument("picture")
    parser.add_argument("--width", type=int, default=1400)
    parser.add_argument("--dark", action="store_true")
    parser.add_argument("--click", action="append", default=[], metavar="SELECTOR")
    given = parser.parse_args()
    if not CHROMIUM:
        parser.error("chromium is not on the PATH. Install Debian's chromium")
    browser = Browser()
    try:
        browser.open(given.page, given.width, given.dark)
        for selector in given.click:
            browser.click(selector)
        Path(given.picture).write_bytes(browser.picture())
        for problem in browser.problems:
            print(problem)
    finally:
        browser.close()


if __name__ == "__main__":
    main()
