// Drives Debian's Chromium for browser.py: a JSON line in names a method of a page, and a JSON line
// out holds its result.
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const TIMEOUT = 30_000;

const browser = await chromium.launch({
  executablePath: "/usr/bin/chromium",
  args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"],
});

/** @type {import("playwright-core").Page | undefined} */
let page;
/** @type {string[]} */
let problems = [];
/** @type {string[]} */
let requests = [];

const commands = {
  /** @param {import("playwright-core").BrowserContextOptions} options */
  async newPage(options) {
    await page?.context().close();
    page = await browser.newPage(options);
    page.setDefaultTimeout(TIMEOUT);
    [problems, requests] = [[], []];
    page.on("pageerror", (error) => problems.push(String(error.stack)));
    page.on("dialog", (dialog) => problems.push(`dialog: ${dialog.message()}`));
    page.on("request", (request) => requests.push(request.url().slice(0, 200)));
    page.on("console", (message) => {
      const isRefusal = message.text().startsWith("Failed to load resource");
      if (message.type() === "error" && !isRefusal) problems.push(message.text());
    });
  },
  problems: () => problems,
  requests: () => requests,
};

/** @param {string[]} path Such as ["mouse", "move"]. @param {unknown[]} parameters */
async function call(path, parameters) {
  /** @type {any} */
  const start = path[0] in commands ? commands : page;
  const owner = path.slice(0, -1).reduce((object, name) => object[name], start);
  const result = await owner[path[path.length - 1]](...parameters);
  const isData = [Object, Array, String, Number, Boolean].includes(result?.constructor);
  return isData ? result : null;
}

for await (const line of createInterface({ input: process.stdin })) {
  const [path, parameters] = JSON.parse(line);
  const reply = await call(path, parameters).then(
    (result) => ({ result }),
    (error) => ({ error: error.message }),
  );
  console.log(JSON.stringify(reply));
}
await browser.close();
