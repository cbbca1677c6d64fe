"""A server on loopback, and a headless Chromium to drive its page."""

import base64
import http.client
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import closing, contextmanager

import pytest
import uvicorn

from qa_zoo.serving.routes import make_app


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


@contextmanager
def serving(models, index=None, token=None, port=0):
    """Yields the port."""
    app = make_app(models, index, token, local=True, cores=1)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, log_level="critical", ws="none"))
    with socket.create_server(("127.0.0.1", port)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join(60)


def call(port, path, body=None, **headers):
    """The status and the JSON. A dict is sent as JSON, and a list of bytes in chunks."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        content = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, content, headers)
        response = connection.getresponse()
        return response.status, json.load(response)


class Browser:
    """Speaks the DevTools protocol over a pair of pipes."""

    def __init__(self, profile):
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        if not program and not os.environ.get("CI"):
            pytest.skip("needs chromium on the PATH")
        flags = [
            *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
            *("--disable-background-networking", "--disable-component-update"),
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # the page works offline
            *("--remote-debugging-pipe", f"--user-data-dir={profile}"),
            *["--no-sandbox"] * (os.geteuid() == 0),
        ]
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.events, self._unread, self._session = [], b"", {}
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", flatten=True, **target)
        self.send("Runtime.enable")

    def send(self, method, **params):
        message = {"id": 1, "method": method, "params": params, **self._session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while True:
            while b"\0" not in self._unread:
                more = self.process.stdout.read1()
                assert more, "Chromium has gone"
                self._unread += more
            text, self._unread = self._unread.split(b"\0", 1)
            if "id" in (reply := json.loads(text)):
                assert "result" in reply, reply
                return reply["result"]
            self.events.append(reply["method"])

    def value(self, script):
        reply = self.send("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def open(self, url):
        self.value("window.isOld = true")
        self.send("Page.navigate", url=url)
        wait_for(lambda: self.value("!window.isOld && document.activeElement?.id"))

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({selector!r})].map(e => e.textContent)")

    def type(self, text):
        self.send("Input.insertText", text=text)

    def press(self, key, shift=False):
        code = {"Tab": 9, "Enter": 13, "ArrowDown": 40}[key]
        event = {"key": key, "code": key, "windowsVirtualKeyCode": code, "modifiers": 8 * shift}
        self.send("Input.dispatchKeyEvent", type="keyDown", text="\r" * (key == "Enter"), **event)
        self.send("Input.dispatchKeyEvent", type="keyUp", **event)

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **size)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))

    def close(self):
        self.process.terminate()
        self.process.communicate(timeout=60)
