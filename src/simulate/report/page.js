// Shows one resource at a time, and the values under the pointer. The page is whole without it.
"use strict";

const sections = [...document.querySelectorAll(".resource")];
const buttons = [...document.querySelectorAll("nav button")];

/** @param {number} chosen */
function show(chosen) {
  sections.forEach((section, at) => (section.hidden = at !== chosen));
  buttons.forEach((button, at) => button.setAttribute("aria-pressed", String(at === chosen)));
}
buttons.forEach((button, at) => button.addEventListener("click", () => show(at)));
document.querySelector("nav").hidden = buttons.length < 2;
show(0);

/** @param {SVGPathElement} path @param {number} x @returns {number} */
function valueAt(path, x) {
  for (const [, value, until] of path.getAttribute("d").matchAll(/[ V]([\d.]+)H(\d+)/g)) {
    if (x < Number(until)) return Number(value);
  }
  return 0;
}

/** @param {number} seconds @returns {string} */
function clock(seconds) {
  const parts = [[seconds / 86400, "d"], [(seconds / 3600) % 24, "h"], [(seconds / 60) % 60, "m"], [seconds % 60, "s"]];
  return parts.filter(([count]) => count >= 1).map(([count, unit]) => Math.floor(count) + unit).join("") || "0s";
}

/** @param {string} tag @param {string} className @param {...(Node|string)} children */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** @param {HTMLElement} plot @param {number} x @returns {HTMLElement[]} */
function readings(plot, x) {
  const paths = [...plot.querySelectorAll("[data-label]")];
  return paths.flatMap((path, at) => {
    const { label, kind } = path.dataset;
    const below = kind === "total" && paths[at + 1]?.dataset.kind === "total" ? valueAt(paths[at + 1], x) : 0;
    const value = Number((valueAt(path, x) - below).toFixed(2));
    if (value === 0 && (kind === "flag" || kind === "count")) return [];
    const figure = kind === "flag" ? "" : ` ${value}${kind === "count" ? "" : plot.dataset.unit}`;
    return element("p", "", element("i", path.getAttribute("class")), label, element("b", "", figure));
  });
}

const cursor = element("div", "cursor");
for (const plot of document.querySelectorAll(".plot")) {
  plot.addEventListener("pointermove", (event) => {
    const box = plot.getBoundingClientRect();
    const part = Math.min(Math.max((event.clientX - box.left) / box.width, 0), 0.9999);
    const x = Math.floor(part * plot.querySelector("svg").viewBox.baseVal.width);
    cursor.style.left = `${part * 100}%`;
    cursor.classList.toggle("late", part > 0.55);
    cursor.replaceChildren(element("div", "", element("b", "", clock(x * plot.dataset.period)), ...readings(plot, x)));
    plot.append(cursor);
  });
  plot.addEventListener("pointerleave", () => cursor.remove());
}
