// Hover, zoom and search for the flame graph. Frames come in depth-first order, the whole first.
"use strict";
const THIN_PIXELS = 22;
const byId = (id) => document.getElementById(id);
const graph = byId("frames");
const search = byId("search");
const hint = "Click a frame to zoom, Esc to reset, / to search";

const frames = Array.from(graph.children, (element) => ({
	element,
	title: element.querySelector("title").textContent,
	left: parseFloat(element.getAttribute("x")),
	width: parseFloat(element.getAttribute("width")),
	top: parseFloat(element.getAttribute("y")),
}));
const path = [];
frames.forEach((frame, index) => {
	frame.name = frame.title.slice(0, frame.title.lastIndexOf(" ("));
	frame.index = index;
	frame.end = frames.length;
	while (path.length && path[path.length - 1].top >= frame.top)
		path.pop().end = index;
	path.push(frame);
});
const frameOf = new Map(frames.map((frame) => [frame.element, frame]));
const holds = (outer, inner) => outer.index <= inner.index && inner.index < outer.end;
let focused = frames[0];

function zoom(target) {
	focused = target;
	const pixels = document.documentElement.getBoundingClientRect().width;
	for (const frame of frames) {
		const { element } = frame;
		const inside = holds(target, frame);
		const above = !inside && holds(frame, target);
		const left = inside ? (frame.left - target.left) / target.width : 0;
		const width = inside ? frame.width / target.width : 1;
		element.classList.toggle("hidden", !inside && !above);
		element.classList.toggle("above", above);
		element.classList.toggle("thin", width * pixels < THIN_PIXELS);
		element.setAttribute("x", `${100 * left}%`);
		element.setAttribute("width", `${100 * width}%`);
	}
}

// Text that is no regular expression, such as "operator()(", is searched for as it stands.
function matcher(text) {
	try {
		const pattern = new RegExp(text, "i");
		return (name) => name.includes(text) || pattern.test(name);
	} catch {
		return (name) => name.includes(text);
	}
}

function highlight() {
	const matches = matcher(search.value);
	let share = 0;
	let countedUpTo = 0;
	for (const frame of frames) {
		const match = search.value !== "" && frame.index > 0 && matches(frame.name);
		frame.element.classList.toggle("match", match);
		if (match && frame.index >= countedUpTo) {
			share += frame.width;
			countedUpTo = frame.end;
		}
	}
	graph.classList.toggle("searching", search.value !== "");
	byId("matched").textContent = search.value ? `${share.toFixed(1)}% matched` : "";
}

const describe = (text) => { byId("details").textContent = text; };
const targetOf = (event) => frameOf.get(event.target.closest("svg"));
graph.addEventListener("click", (event) => zoom(targetOf(event)));
graph.addEventListener("mouseover", (event) => describe(targetOf(event).title));
graph.addEventListener("mouseleave", () => describe(hint));
search.addEventListener("input", highlight);
window.addEventListener("resize", () => zoom(focused));
window.addEventListener("keydown", (event) => {
	if (event.key === "Escape") {
		search.value = "";
		highlight();
		zoom(frames[0]);
	} else if (event.target !== search &&
		   (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey)))) {
		event.preventDefault();
		search.focus();
	}
});
byId("controls").removeAttribute("display");
describe(hint);
zoom(focused);
