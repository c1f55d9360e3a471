"""`tally view` in Chromium, on a million samples over 100,000 stacks."""
import statistics
import subprocess
import time
from collections.abc import Iterator

from bench.browser import Browser
from bench.figures import Figure
from bench.measure import Context

SAMPLES = 1_000_000
STACKS = 100_000
ROW_HEIGHT = 20
SEARCHES = ["step1", r"Stage\d+7<.*step2", "engine"]
ZOOMS = [(0.2, 12), (0.9, 14), (0.5, 0)]  # a share of the width, and a depth

# Resolves to the milliseconds from `start` until the frame that follows the next drawing is shown.
PAINTED = """
const painted = (start, act) => new Promise((resolve) => {
  const observer = new PerformanceObserver(() => {
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
  });
  observer.observe({ type: "mark" });
  act();
});
"""


def time_action(browser: Browser, action: str) -> float:
    return float(browser.evaluate(
        f"(() => {{ {PAINTED} return painted(performance.now(), () => {{ {action} }}); }})()"))


def time_zoom(browser: Browser, share: float, depth: int) -> float:
    return time_action(browser, f"""
        const sheet = document.querySelector(".sheet"), box = sheet.getBoundingClientRect();
        sheet.dispatchEvent(new MouseEvent("click", {{
          clientX: box.x + {share} * box.width, clientY: box.y + {(depth + 0.5) * ROW_HEIGHT} }}));
    """)


def time_search(browser: Browser, text: str) -> float:
    return time_action(browser, f"""
        const box = document.querySelector("[type=search]");
        box.value = {text!r};
        box.dispatchEvent(new Event("input"));
    """)


def visit(context: Context, browser: Browser) -> dict[str, float]:
    """The milliseconds that each step takes; of several zooms or searches, the slowest."""
    browser.newPage(viewport={"width": 1600, "height": 1000})
    browser.addInitScript(f"{PAINTED} window.drawn = painted(0, () => {{}}).then(Date.now);")
    start = time.time()
    with subprocess.Popen([context.tally, "view", "--no-open"], cwd=context.directory, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            browser.goto(server.stdout.readline().strip())
            first = browser.evaluate("window.drawn") - start * 1000
            browser.settle()
            return {"first flame graph": first,
                    "zoom": max(time_zoom(browser, *place) for place in ZOOMS),
                    "search": max(time_search(browser, text) for text in SEARCHES),
                    "bottom-up": time_action(browser, "location.hash = 'up=1'")}
        finally:
            server.terminate()


def run(context: Context) -> Iterator[Figure]:
    targets = {"first flame graph": 1000, "zoom": 100, "search": 100, "bottom-up": None}
    for workload in context.select(["large"]):
        context.output(["ninja", "-C", context.build, "make_big_profile"])
        context.output([context.build / "make_big_profile", "profile.tally", str(SAMPLES),
                        str(STACKS)])
        browser = Browser()
        try:
            visits = [visit(context, browser) for _ in range(context.repeats)]
        finally:
            browser.quit()
        for name, target in targets.items():
            yield Figure(workload, name, statistics.median(times[name] for times in visits),
                         "{:.0f} ms", ("≤", target) if target else None,
                         f"{SAMPLES:,} samples over {STACKS:,} stacks")
