"""`tally view` in Chromium, on a million samples over 100,000 stacks."""
import subprocess
import time
from collections.abc import Iterator

from bench import programs
from bench.browser import Browser
from bench.context import Context, Workload
from bench.figures import Figure
from bench.rounds import Question, Readings, Trial

SERVER = "tally view --no-open"
SAMPLES = 1_000_000
STACKS = 100_000
ROW_HEIGHT = 20
SEARCHES = ["step1", r"Stage\d+7<.*step2", "engine"]
ZOOMS = [(0.2, 12), (0.9, 14), (0.5, 0)]  # a share of the width, and a depth
TARGETS = {"from the command to the first flame graph": 1, "the slowest of three zooms": 0.1,
           "the slowest of three searches": 0.1, "turning the graph bottom-up": None}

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


def visit(context: Context, browser: Browser) -> Readings:
    """The seconds that each step of TARGETS takes."""
    browser.newPage(viewport={"width": 1600, "height": 1000})
    browser.addInitScript(f"{PAINTED} window.drawn = painted(0, () => {{}}).then(Date.now);")
    start = time.time()
    with context.start(SERVER, stdout=subprocess.PIPE) as server:
        assert server.stdout
        browser.goto(server.stdout.readline().strip())
        first = browser.evaluate("window.drawn") - start * 1000
        browser.settle()
        milliseconds = (first, max(time_zoom(browser, *place) for place in ZOOMS),
                        max(time_search(browser, text) for text in SEARCHES),
                        time_action(browser, "location.hash = 'up=1'"))
    return {step: taken / 1000 for step, taken in zip(TARGETS, milliseconds)}


def large(context: Context) -> Iterator[Figure]:
    programs.big_profile(context, SAMPLES, STACKS)
    browser = Browser()
    try:
        trial = Trial("Tally", [SERVER], lambda: visit(context, browser))
        yield from context.settle(*(
            Question(step, [trial], step, "{:.3f} s", ("≤", limit) if limit else None)
            for step, limit in TARGETS.items()))
    finally:
        browser.quit()


WORKLOADS = {"large": Workload(large, 12)}
