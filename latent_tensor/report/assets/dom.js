// Elements, colours and numbers. Strings only ever become text nodes, never markup.

const DATA = JSON.parse(document.getElementById("data").textContent);
const COUNT = DATA.map.circles.length;

const byId = (id) => document.getElementById(id);
const range = (n) => Array.from({ length: n }, (_, i) => i);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const largest = (values) => values.reduce((most, value) => Math.max(most, value ?? 0), 0);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (name === "paint") paint(element, value);
    else if (name === "tip") addTip(element, value);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child != null));
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS(byId("map").namespaceURI, tag), attributes, children);

// Hue follows the order in which related components are adjacent, with more room for large ones.
const PLACE = [], TURN = [];
let fullTurn = 0;
DATA.map.order.forEach((component, place) => {
  [PLACE[component], TURN[component]] = [place, fullTurn + DATA.map.circles[component][2] / 2];
  fullTurn += DATA.map.circles[component][2];
});

function paint(element, component) {
  const hue = 255 + (345 * (TURN[component] - TURN[0])) / fullTurn;
  const shades = { colour: "0.63 0.14", fill: "0.86 0.085", tint: "0.96 0.022", deep: "0.36 0.09" };
  for (const [name, shade] of Object.entries(shades)) {
    element.style.setProperty(`--${name}`, `oklch(${shade} ${hue})`);
  }
}

function showTip(event, lines) {
  const tip = byId("tip");
  tip.replaceChildren(...lines.map((line) => html("div", {}, line)));
  tip.hidden = false;
  tip.style.left = "0";
  tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 8)}px`;
}

const hideTip = () => (byId("tip").hidden = true);

function addTip(element, lines) {
  element.addEventListener("pointermove", (event) => showTip(event, lines()));
  element.addEventListener("pointerleave", hideTip);
}

function onWidth(element, draw) {
  let width;
  new ResizeObserver(() => {
    if (width !== element.clientWidth) requestAnimationFrame(draw);
    width = element.clientWidth;
  }).observe(element);
}

const decimal = new Intl.NumberFormat("en", { maximumFractionDigits: 6 }).format;
const whole = (value) => decimal(Math.round(value));
const fixed = (value) => (value == null ? "–" : value.toFixed(2).replace("-", "−"));
const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.00995 ? 2 : 1)}%`;
const counted = (n, one, many = `${one}s`) => `${whole(n)} ${n === 1 ? one : many}`;

function shorten(text, length) {
  const letters = [...text];
  return letters.length > length ? `${letters.slice(0, length - 1).join("")}…` : text;
}

// Search ignores case and accents, and reads _ as a space.
const folded = (text) =>
  text.normalize("NFD").replace(/[\u0300-\u036f]/g, "").replaceAll("_", " ").toLowerCase();

// The positions of the keys that equal the query; failing that, of those that contain it.
function matching(keys, query) {
  const containing = range(keys.length).filter((i) => keys[i].includes(query));
  const equal = containing.filter((i) => keys[i] === query);
  return equal.length ? equal : containing;
}
