"""Debian's Firefox, offline, through its Marionette protocol. It has those methods of a Playwright
page that viewing.Page needs for an exported page; selectors are plain CSS."""
import json
import os
import socket
import subprocess
from types import SimpleNamespace

from harness import TIMEOUT, wait_until

PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0,
               "network.captive-portal-service.enabled": False,
               "network.connectivity-service.enabled": False}
KEYS = {"Enter": "\ue007", "Escape": "\ue00c", "ArrowDown": "\ue015"}
WATCH_ERRORS = """window.problems ??= [];
    window.onerror = window.onunhandledrejection = (event) => window.problems.push(
        String(event.reason ?? event));"""


class Firefox:
    def __init__(self, folder):
        (folder / "user.js").write_text("".join(
            f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
            for name, value in PREFERENCES.items()))
        self.process = subprocess.Popen(
            ["firefox-esr", "--headless", "--offline", "--marionette", "--no-remote", "--profile",
             folder], env={**os.environ, "HOME": str(folder)}, stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL)
        self.mouse = SimpleNamespace(
            move=lambda x, y, **_: self.point({"type": "pointerMove", "x": int(x), "y": int(y)}),
            down=lambda: self.point({"type": "pointerDown", "button": 0}),
            up=lambda: self.point({"type": "pointerUp", "button": 0}), click=self.click_at)
        self.keyboard = SimpleNamespace(press=self.press)
        self.port_file = folder / "MarionetteActivePort"

    def connect(self):
        wait_until(lambda: self.port_file.exists() and self.port_file.read_text(), "Firefox")
        address = "127.0.0.1", int(self.port_file.read_text())
        self.stream = socket.create_connection(address, timeout=2 * TIMEOUT).makefile("rwb")
        self.receive()
        self.command("NewSession")

    def receive(self):
        size = b""
        while (byte := self.stream.read(1)) != b":":
            assert byte, "Firefox ended"
            size += byte
        return json.loads(self.stream.read(int(size)))

    def command(self, name, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error
        return result and result.get("value")

    def evaluate(self, expression):
        return self.command("ExecuteScript", script=f"return {expression}", args=[], sandbox=None)

    def newPage(self, viewport):
        self.command("SetWindowRect", **viewport)

    def goto(self, url):
        self.command("Navigate", url=url)
        self.evaluate(f"(() => {{ {WATCH_ERRORS} }})()")

    def goBack(self):
        self.command("Back")

    def settle(self):
        wait_until(lambda: self.evaluate("document.body.ariaBusy") == "false", "the page")

    def problems(self):
        return self.evaluate("window.problems")

    def textContent(self, selector):
        return self.evaluate(f"document.querySelector({selector!r}).textContent")

    def click(self, selector):
        element, = self.command("FindElement", using="css selector", value=selector).values()
        self.command("ElementClick", id=element)

    def selectOption(self, selector, value):
        place = self.evaluate(f"""[...document.querySelector({selector!r}).options]
            .findIndex((option) => option.value === {value!r})""")
        self.click(f"{selector} option:nth-child({place + 1})")

    def point(self, *actions):
        self.command("PerformActions", actions=[
            {"type": "pointer", "id": "mouse", "actions": actions}])

    def click_at(self, x, y):
        self.mouse.move(x, y)
        self.mouse.down()
        self.mouse.up()

    def press(self, key):
        self.command("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": [
            {"type": kind, "value": KEYS.get(key, key)} for kind in ("keyDown", "keyUp")]}])

    def quit(self):
        self.process.terminate()
        self.process.wait()
