"""Chromium for the viewer's tests and benchmarks. Methods are those of a Playwright page."""
import json
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]


class BrowserError(Exception):
    pass


class Method:
    def __init__(self, driver: "subprocess.Popen[str]", path: list[str]) -> None:
        self._driver = driver
        self._path = path

    def __getattr__(self, name: str) -> "Method":
        return Method(self._driver, [*self._path, name])

    def __call__(self, *parameters: object, **options: object) -> Any:
        assert self._driver.stdin and self._driver.stdout
        request = [self._path, [*parameters, options] if options else parameters]
        print(json.dumps(request, default=str), file=self._driver.stdin, flush=True)
        reply = json.loads(self._driver.stdout.readline() or '{"error": "the browser ended"}')
        if "error" in reply:
            raise BrowserError(reply["error"])
        return reply["result"]


class Browser(Method):
    """`newPage` replaces the one page; `problems` and `requests` list what it has done."""

    def __init__(self) -> None:
        subprocess.run([ROOT / "scripts" / "node_packages"], check=True)
        driver = subprocess.Popen(["node", ROOT / "bench" / "browser.js"], stdin=subprocess.PIPE,
                                  stdout=subprocess.PIPE, encoding="utf-8")
        super().__init__(driver, [])

    def settle(self) -> None:
        """Waits until the viewer shows what its URL says."""
        self.waitForSelector("body[aria-busy=false]")

    def quit(self) -> None:
        self._driver.communicate()
