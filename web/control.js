// The panel that sets up, starts and stops the daemon.
import { askControl } from "./api.js";
import { button, div, figure, fill, make, span, update } from "./dom.js";
import { showSubject } from "./status.js";
import { formatCount, formatDuration, formatShare, formatValue } from "./units.js";

/** @import { Control, ProfilerStatus, View } from "./types.js" */

const FIELDS = {
  frequency: ["Rate", "Samples a second on each CPU, for each event"],
  cgroup: ["Cgroup", "Only this cgroup and those below it"],
  pgrp: ["Process group", "Only this process group"],
  image: ["Programs", "Only these executables, one on each line"],
  cpu: ["CPUs", "Only these CPUs, such as 0-3,8"],
};

const inputs = Object.keys(FIELDS).map((name) =>
  name === "image"
    ? make("textarea", { name, rows: 2, spellcheck: false })
    : make("input", { name, spellcheck: false, autocomplete: "off" }),
);
const events = div("events");
const otherEvent = make("input", { name: "event", spellcheck: false, autocomplete: "off" });
const headline = div("headline");
const tiles = div("tiles");
const complaint = make("p", { className: "complaint", role: "alert" });
const start = button("Start", () => order("start"));
const stop = button("Stop", () => order("stop"), "Stop recording; the daemon stays");
const shutDown = button("Shut down", () => order("shutdown"), "End the daemon");
const saved = span("hint");
start.className = "primary";

/** @param {string} name */
function field(name) {
  const [title, help] = FIELDS[/** @type {keyof FIELDS} */ (name)];
  const input = inputs.find((other) => other.name === name);
  return make("label", { className: "field" }, span("", title), input, span("hint", help));
}

const form = make(
  "form",
  {
    oninput: () => update(saved, "Not saved yet"),
    onsubmit(event) {
      event.preventDefault();
      order("set");
    },
  },
  make(
    "fieldset",
    {},
    make("legend", {}, "Events"),
    events,
    make(
      "label",
      { className: "field" },
      span("", "Another event"),
      otherEvent,
      span("hint", "Any that tally events lists"),
    ),
    field("frequency"),
  ),
  make("fieldset", {}, make("legend", {}, "Filters"), ...Object.keys(FIELDS).slice(1).map(field)),
  div("buttons", make("button", {}, "Save settings"), saved),
);

const panel = div(
  "panel",
  div("top", headline, div("buttons", start, stop, shutDown)),
  complaint,
  tiles,
  form,
);

let isBusy = false;
let filledFrom = "";
/** @type {ProfilerStatus["state"] | "off"} */
let now = "off";

function readForm() {
  const values = new FormData(form);
  const linesOf = (/** @type {string} */ name) =>
    values.getAll(name).flatMap((text) => String(text).split("\n"));
  return Object.fromEntries(
    ["event", ...Object.keys(FIELDS)].map((name) => [
      name,
      linesOf(name)
        .map((line) => line.trim())
        .filter(Boolean),
    ]),
  );
}

function drawButtons() {
  start.disabled = isBusy || now === "recording";
  stop.disabled = isBusy || now === "off" || now === "stopped";
  shutDown.disabled = isBusy || now === "off";
}

/** @param {string} action */
async function order(action) {
  const withSettings = action === "start" || action === "set";
  isBusy = true;
  drawButtons();
  try {
    const control = await askControl({ action, ...(withSettings && { settings: readForm() }) });
    if (withSettings) update(saved, "Saved");
    update(complaint);
    isBusy = false;
    draw(control);
  } catch (error) {
    if (withSettings) update(saved, "Not saved");
    update(complaint, /** @type {Error} */ (error).message);
    complaint.scrollIntoView({ block: "nearest" });
    isBusy = false;
    drawButtons();
  }
}

/** Only when the kept settings change, so that typing is never overwritten. */
function fillForm(/** @type {Control} */ { settings, events: offered }) {
  if (filledFrom === JSON.stringify(settings)) return;
  filledFrom = JSON.stringify(settings);
  for (const input of inputs) input.value = settings[input.name].join("\n");
  otherEvent.value = "";
  const others = settings.event
    .filter((name) => !offered.some((event) => event.name === name))
    .map((name) => ({ name, description: "" }));
  const choices = [...others, ...offered].map(({ name, description }) => {
    const checked = settings.event.includes(name);
    const box = make("input", { type: "checkbox", name: "event", value: name, checked });
    return make("label", {}, box, span("name", name), span("hint", description));
  });
  fill(events, ...choices);
}

/** @param {ProfilerStatus} status */
function tilesOf(status) {
  /** @type {[string, number, (value: number) => string][]} */
  const facts = [
    ["Running time", status.running_seconds, formatDuration],
    ["Recording time", status.recording_seconds, formatDuration],
    ["Samples a second", status.samples_per_second, formatCount],
    ["Samples", status.samples, formatCount],
    ["Lost", status.lost, formatCount],
    ["Own CPU use", status.cpu_share, formatShare],
    ["On disk", status.file_bytes, (bytes) => formatValue(bytes, "bytes")],
  ];
  return facts.map(([label, value, format]) =>
    make("div", { "data-figure": label }, span("label", label), figure(value, format(value))),
  );
}

/** @param {Control} control */
function draw(control) {
  const { status } = control;
  now = status?.state ?? "off";
  const titles = {
    recording: "Recording",
    failing: "Failing",
    stopped: "Stopped",
    off: "Not running",
  };
  fillForm(control);
  update(
    headline,
    make("h2", { className: now }, titles[now]),
    span(
      "hint",
      status?.trouble || control.trouble || status?.summary || `Profiles go to ${control.folder}`,
    ),
  );
  update(tiles, ...(status ? tilesOf(status) : []));
  drawButtons();
  showSubject("The profiler goes on after this page and the viewer are closed.");
}

/** @type {View} */
export const controlView = {
  name: "control",
  title: "Control",
  element: div("control", panel),
  tools: [],
  async load() {
    const control = await askControl();
    return { draw: () => draw(control) };
  },
};
