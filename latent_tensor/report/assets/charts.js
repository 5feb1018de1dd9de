// A topic's share by group and over time, with intervals.

// Okabe and Ito's colours, which stay distinct to colour-blind readers.
const LINE_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333", "#a89b00"];

const FEW_DOCUMENTS = 10;

// Round shares from 0 to at least `top`, with their labels.
function shareTicks(top) {
  const rough = Math.max(top, 1e-4) / 5, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  return range(Math.max(Math.ceil(top / step - 1e-9), 1) + 1).map((i) =>
    [i * step, `${Number((100 * i * step).toPrecision(6))}%`]);
}

function estimate(cells, topic, i) {
  const [low, share, high] = ["low", "share", "high"].map((name) => cells[name][topic][i]);
  const interval = low == null ? "" : ` (${percent(low)} to ${percent(high)})`;
  const words = [`${percent(share)}${interval}`, counted(cells.documents[i], "document")];
  return { low: low ?? share, share, high: high ?? share, words, few: cells.documents[i] < FEW_DOCUMENTS };
}

// The top of an axis: the wide interval of a cell with few documents may run past it.
const reach = (values) =>
  Math.min(largest(values.map((v) => v.high)), 1.6 * largest(values.map((v) => v.share)) || 1);

function drawGroups(topic) {
  const root = byId("groups"), { labels } = DATA.groups, width = root.clientWidth;
  const values = labels.map((_, i) => estimate(DATA.groups, topic, i));
  const names = labels.map((label) => shorten(label, 24));
  const left = 14 + 7.4 * largest(names.map((name) => name.length)), right = width - 64;
  const row = clamp(216 / labels.length, 20, 40), bottom = row * labels.length + 4;
  const ticks = shareTicks(reach(values));
  const x = (share) => left + (right - left) * Math.min(share / ticks.at(-1)[0], 1);
  const ending = (high) => (high > ticks.at(-1)[0] ? "m-5 -4l5 4l-5 4" : "m0 -4v8");
  root.setAttribute("height", bottom + 20);
  root.replaceChildren(
    ...ticks.flatMap(([share, label]) => [
      svg("line", { class: "grid", x1: x(share), x2: x(share), y2: bottom }),
      svg("text", { x: x(share), y: bottom + 15, "text-anchor": "middle" }, label),
    ]),
    ...values.map(({ low, share, high, words }, i) =>
      svg("g", { transform: `translate(0 ${row * (i + 0.5)})`, tip: () => [labels[i], ...words] },
        svg("text", { class: "group", x: left - 10, y: 4, "text-anchor": "end" }, names[i]),
        svg("rect", { x: left, y: -0.34 * row, width: x(share) - left, height: 0.68 * row, rx: 3, fill: "var(--fill)" }),
        svg("path", { d: `M${x(low)} -4v8m0 -4H${x(high)}${ending(high)}`, fill: "none", stroke: "var(--deep)", "stroke-width": 1.3 }),
        svg("circle", { cx: x(share), r: 3, fill: "var(--deep)" }),
        svg("text", { class: "group", x: width, y: 4, "text-anchor": "end" }, percent(share)))));
}

function drawTrend(topic) {
  const root = byId("trend"), { places, labels, lines } = DATA.trend, width = root.clientWidth;
  const values = lines.map((line) => line.periods.map((_, i) => estimate(line, topic, i)));
  const ticks = shareTicks(reach(values.flat()));
  const letters = largest(labels.map((label) => label.length));
  const [left, right, top, bottom] = [50, width - 8 - 3.5 * letters, 8, 220];
  const span = places.at(-1) - places[0];
  const x = (period) => left + (right - left) * (span ? (places[period] - places[0]) / span : 0.5);
  const y = (share) => bottom - (bottom - top) * Math.min(share / ticks.at(-1)[0], 1);
  const colour = (i) => (lines.length > 1 ? LINE_COLOURS[i] : "var(--colour)");
  let free = -Infinity;
  const named = range(places.length).filter((i) => x(i) >= free && (free = x(i) + 7 * letters + 22));

  // A period with few documents stands apart, or its wide interval would swamp the band.
  function drawLine({ name, periods }, n) {
    const points = values[n].map((value, i) => ({ ...value, period: periods[i], at: x(periods[i]) }));
    const firm = points.filter((point) => !point.few), stroke = colour(n);
    const path = (field) => firm.map((point) => `${point.at},${y(point[field])}`);
    const band = [...path("low"), ...path("high").reverse()].join(" ");
    const whiskers = points.filter((point) => point.few || firm.length === 1)
      .map(({ at, low, high }) => `M${at} ${y(low)}V${y(high)}`).join("");
    return [
      svg("g", { stroke },
        svg("polygon", { points: band, fill: stroke, opacity: 0.18 / Math.sqrt(lines.length) }),
        svg("path", { d: whiskers, opacity: 0.35, "stroke-dasharray": "2 3" })),
      svg("polyline", { points: path("share").join(" "), fill: "none", stroke, "stroke-width": 2, "stroke-linejoin": "round" }),
      svg("g", {}, points.map(({ at, share, period, words, few }) =>
        svg("g", { transform: `translate(${at} ${y(share)})`, tip: () => [`${name} ${labels[period]}`, ...words] },
          svg("circle", { r: 8, fill: "transparent" }),
          svg("circle", { r: places.length > 40 ? 1.5 : 2.5, fill: few ? "#fff" : stroke, stroke })))),
    ];
  }
  const layers = lines.map(drawLine);
  root.setAttribute("height", bottom + 22);
  root.replaceChildren(
    ...ticks.flatMap(([share, label]) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(share), y2: y(share) }),
      svg("text", { x: left - 8, y: y(share) + 4, "text-anchor": "end" }, label),
    ]),
    ...named.map((i) => svg("text", { x: x(i), y: bottom + 17, "text-anchor": "middle" }, labels[i])),
    ...range(3).flatMap((depth) => layers.map((layer) => layer[depth])));
  byId("trend-key").replaceChildren(...(lines.length > 1 ? lines : []).map(({ name }, i) =>
    html("span", {}, html("i", { style: { background: colour(i) } }), name)));
  if (values.flat().some((value) => value.few)) {
    byId("trend-key").append(html("span", {}, html("i", { class: "hollow" }), `Under ${FEW_DOCUMENTS} documents`));
  }
}
