"""Starts tally view, and reads its page as a user would."""
import http.client
import json
from urllib.parse import parse_qsl, urlencode, urlsplit

from harness import MS, TIMEOUT, wait_until
from profile_file import CPU, SECOND, SUM, Profile

HOSTILE = "</script><img src=x onerror=alert(1)>\"'&amp;<!--"
FRAME_HEIGHT = 20

READ_ROWS = """rows => rows.map(row => [...row.children].map(cell => {
    const figure = cell.querySelector("data");
    return figure ? Number(figure.value) : cell.title || cell.textContent;
}))"""
READ_FIGURES = """figures => Object.fromEntries(figures.map(
    figure => [figure.dataset.figure, Number(figure.querySelector("data").value)]))"""


def serve(tally, *arguments, **options):
    """Returns the address. The server ends with the test."""
    process = tally.start("view", "--no-open", *arguments, **options)
    url = process.stdout.readline().strip()
    assert url, process.stderr.read()
    return url


def export(tally, *arguments):
    """Returns the address of a new page."""
    path = tally.directory / f"page{len(list(tally.directory.glob('*.html')))}.html"
    tally("export", "--format", "html", "-o", path, *arguments)
    return path.as_uri()


def fetch(url, body=None, method=None, headers=None, target=None):
    """Returns the response, with its body in `data`."""
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.hostname, address.port, timeout=TIMEOUT)
    target = target or address._replace(scheme="", netloc="").geturl()
    connection.request(method or ("GET" if body is None else "POST"), target, body, headers or {})
    response = connection.getresponse()
    response.data = response.read()
    connection.close()
    return response


def ask(url, question, **parameters):
    response = fetch(f"{url}api/{question}?{urlencode(parameters)}")
    assert response.status == 200, response.data
    return json.loads(response.data.split(b"\0")[0])


def shop(parse=300):
    """A second of work, in ms: two threads of one process, and then another process."""
    profile = Profile()
    worker, other = profile.thread(100, 101, "worker"), profile.thread(200, process="helper")
    profile.spin("main;parse@parse.c:2", parse, time=1 * SECOND)
    profile.spin("main;parse@parse.c:3;libc!malloc", 100, time=2 * SECOND)
    profile.spin("main;render;libc!malloc", 150, time=4 * SECOND)
    profile.spin("main;render", 200, time=6 * SECOND)
    profile.spin("work;crunch", 180, time=7 * SECOND, thread=worker)
    return profile.spin("helper!assist", 70, time=9 * SECOND, thread=other)


def waits():
    """From 1 s to 4 s the main thread waits for a holder; a request takes from 2.5 s to 4.5 s. A
    third thread only waits, for the holder too."""
    names = "wait", "wall", "blocked", "runnable", "caused-wait"
    profile = Profile((*CPU, *((name, "ns", SUM, 1) for name in names)))
    holder, sleeper = profile.thread(100, 101, "holder"), profile.thread(100, 102, "sleeper")

    def add(frames, seconds, thread=None, cpu=0, wait=0, runnable=0, caused=0, **where):
        costs = wait, cpu + wait, wait - runnable, runnable, caused
        profile.sample(frames, cpu * MS, cpu, *(cost * MS for cost in costs),
                       time=int(seconds * SECOND), thread=thread, **where)
    add("main;handle;libc!lock", 4, wait=3000, runnable=500)
    add("main;handle;reply", 4.4, cpu=100)
    add("main;rest", 6, cpu=300)
    add("hold;crunch", 3.9, holder, cpu=900)
    add("hold;unlock", 4, holder, caused=3000, labels={"waiter": "100"})
    add("hold;signal", 4, holder, caused=2000, labels={"waiter": "102"})
    add("doze;libc!poll", 4, sleeper, wait=2000)
    return profile.span("request", 2_500_000, 2 * SECOND)


class Page:
    """Other methods are those of the browser's page."""

    def __init__(self, browser):
        self.browser = browser
        self.resize(1200, 900)

    def __getattr__(self, name):
        return getattr(self.browser, name)

    def resize(self, width, height, **options):
        self.browser.newPage(viewport={"width": width, "height": height}, **options)

    def open(self, url, **state):
        self.goto(f"{url}#{urlencode(state)}")
        self.settle()

    def state(self):
        return dict(parse_qsl(urlsplit(self.evaluate("location.href")).fragment))

    def press(self, *keys):
        for key in keys:
            self.keyboard.press(key)
            self.settle()

    def choose(self, selector):
        self.click(selector)
        self.settle()

    def select(self, label, value):
        self.selectOption(f"select[aria-label='{label}']", value)
        self.settle()

    def search(self, text):
        self.fill("input[type=search]", text)
        self.settle()

    def back(self):
        self.goBack()
        self.settle()

    def each(self, selector, function):
        return self.evaluate(f"({function})([...document.querySelectorAll({selector!r})])")

    def box(self, selector):
        return self.each(selector, "([element]) => element.getBoundingClientRect().toJSON()")

    def number(self, selector):
        return self.each(f"{selector} data", "([figure]) => figure ? Number(figure.value) : null")

    def total(self):
        return self.number("#facts")

    def rows(self, kind="table"):
        """The rows in sight: the exact figure of each cell, or else its text."""
        return self.each(f".list.{kind} .rows .row", READ_ROWS)

    def figures(self, where="#status"):
        return self.each(f"{where} [data-figure]", READ_FIGURES)

    def subject(self, where="#status"):
        return self.textContent(f"{where} .subject .name")

    def point_at(self, share, depth):
        """Moves to a frame of the flame graph, and returns the place."""
        box = self.box(".flame .sheet")
        place = box["x"] + share * box["width"], box["y"] + (depth + 0.5) * FRAME_HEIGHT
        self.mouse.move(*place)
        return place

    def zoom(self, share, depth):
        self.mouse.click(*self.point_at(share, depth))
        self.settle()

    def color_at(self, selector, share, y):
        """Red, green, blue and alpha of a canvas's pixel."""
        return self.each(selector, f"""([canvas]) => [...canvas.getContext("2d")
            .getImageData(canvas.width * {share}, {y}, 1, 1).data]""")

    def drag(self, start, end, over=".range-sheet"):
        """Over the timeline, in shares of its width."""
        box = {**self.box(".range-sheet"), "y": self.box(over)["y"]}
        self.mouse.move(box["x"] + start * box["width"], box["y"] + 10)
        self.mouse.down()
        self.mouse.move(box["x"] + end * box["width"], box["y"] + 10, steps=2)
        self.mouse.up()
        self.settle()

    def wait_for_text(self, selector, text):
        wait_until(lambda: text in self.textContent(selector), f"{text!r} in {selector}")

    def close(self):
        assert self.problems() == []
        own = ("http://127.0.0.1:", "file:", "data:")
        assert [url for url in self.requests() if not url.startswith(own)] == []
        self.goto("about:blank")
