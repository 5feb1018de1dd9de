// The map: a circle for each component, with as many labels as fit at the present zoom.

function makeMap(items, select) {
  const { circles, links, width } = DATA.map;
  const root = byId("map");
  const view = { zoom: 1, x: width / 2, y: 0.5 };
  const bySize = range(COUNT).sort((a, b) => circles[b][2] - circles[a][2]);
  const ruler = document.createElement("canvas").getContext("2d");
  ruler.font = `550 100px ${getComputedStyle(root).fontFamily}`;
  const widthOf = (text) => ruler.measureText(text).width / 100;
  let chosen = 0, lit = null, scale = 1, dragged = 0;

  const lines = links.map(([, , strength]) =>
    svg("line", { "stroke-width": (0.5 + 2.2 * strength ** 2) * (COUNT > 80 ? 0.55 : 1) }));
  const discs = items.map((item, i) =>
    svg("circle", {
      paint: i,
      tip: () => [`${i} · ${item.title}`, item.detail, item.sizeInWords],
      onclick: () => dragged < 5 && select(i),
    }));
  const labels = svg("g");
  root.append(svg("g", {}, lines), svg("g", {}, discs), labels);

  function draw() {
    const [w, h] = [root.clientWidth, root.clientHeight];
    scale = Math.min(w / width, h) * view.zoom;
    view.x = clamp(view.x, width / 2 / view.zoom, width - width / 2 / view.zoom);
    view.y = clamp(view.y, 0.5 / view.zoom, 1 - 0.5 / view.zoom);
    // A tall frame spreads the centres, which cannot make circles overlap.
    const tall = Math.min(h * view.zoom, 1.4 * scale);
    const at = circles.map(([x, y, r]) =>
      [w / 2 + (x - view.x) * scale, h / 2 + (y - view.y) * tall, r * scale]);
    root.classList.toggle("zoomed", view.zoom > 1);
    discs.forEach((disc, i) => {
      const state = lit && !lit.has(i) ? "faded" : i === chosen ? "chosen" : "";
      fill(disc, { cx: at[i][0], cy: at[i][1], r: at[i][2], class: state }, []);
    });
    links.forEach(([a, b], i) => {
      const state = a === chosen || b === chosen ? "chosen" : lit || COUNT > 400 ? "faded" : "";
      fill(lines[i], { x1: at[a][0], y1: at[a][1], x2: at[b][0], y2: at[b][1], class: state }, []);
    });
    label(at, w, h);
  }

  // A circle holds its number and as many lines as fit. A name too long for it goes underneath,
  // if that covers no other label or circle.
  function label(at, w, h) {
    const taken = [], texts = [];
    const write = (text, x, y, size, attributes) =>
      texts.push(svg("text", { x, y: y + 0.35 * size, "font-size": size, ...attributes }, text));
    const visible = bySize.filter((i) =>
      (!lit || lit.has(i)) && at[i][0] > 0 && at[i][0] < w && at[i][1] > 0 && at[i][1] < h);

    function writeBeside(i) {
      const [x, y, r] = at[i], name = shorten(items[i].lines[0], 22), half = 5.5 * widthOf(name) + 2;
      const spots = [[x, y + r + 8], [x, y - r - 8], [x + r + half + 1, y], [x - r - half - 1, y]];
      const isFree = ([u, v]) =>
        u > half && u < w - half && v > 7 && v < h - 7 &&
        taken.every((b) => Math.abs(b[0] - u) > b[2] + half || Math.abs(b[1] - v) > 13) &&
        visible.every((j) => at[j][2] - 2 < Math.hypot(
          Math.max(Math.abs(at[j][0] - u) - half, 0), Math.max(Math.abs(at[j][1] - v) - 6, 0)));
      const spot = spots.find(isFree);
      if (!spot) return;
      taken.push([...spot, half]);
      write(name, ...spot, 11, { class: "name" });
    }

    visible.forEach((i, rank) => {
      const [x, y, r] = at[i], digits = String(i), { lines } = items[i];
      const [first = "", ...others] = lines;
      const size = clamp(Math.min(r / 3.4, (1.8 * r) / widthOf(first)), 10, 14);
      const lead = widthOf(first) * size < 2 * r + 2 ? first : r > 34 && shorten(first, Math.floor((3.3 * r) / size));
      const room = lead && r > 16 ? Math.min(Math.ceil((r - 16) / 15), 3) : 0;
      const inside = [lead, ...others.filter((line) => widthOf(line) * size < 1.55 * r)].slice(0, room);
      const top = y - 0.6 * size * inside.length, small = clamp(r / 1.2, 8, size);
      if (r > 0.3 * small * digits.length + 1.5) write(digits, x, top, small, { paint: i });
      inside.forEach((line, n) => write(line, x, top + 1.2 * size * (n + 1), size, { class: "name" }));
      if (lines.length && !inside.length && rank < 50) writeBeside(i);
    });
    labels.replaceChildren(...texts);
  }

  function zoom(factor, [x, y]) {
    Object.assign(view, { zoom: clamp(view.zoom * factor, 1, 12), x, y });
    draw();
  }
  byId("zoom-in").onclick = () => zoom(1.7, view.zoom === 1 ? circles[chosen] : [view.x, view.y]);
  byId("zoom-out").onclick = () => zoom(1 / 1.7, [view.x, view.y]);
  root.onpointerdown = () => (dragged = 0);
  root.onpointermove = (event) => {
    if (event.buttons !== 1 || view.zoom === 1) return;
    dragged += Math.hypot(event.movementX, event.movementY);
    zoom(1, [view.x - event.movementX / scale, view.y - event.movementY / scale]);
  };
  new ResizeObserver(draw).observe(root);

  return function show(component, matches) {
    const [x, y] = circles[component];
    const outside = Math.max(Math.abs(x - view.x) / width, Math.abs(y - view.y)) > 0.5 / view.zoom;
    [chosen, lit] = [component, matches];
    zoom(1, outside ? [x, y] : [view.x, view.y]);
  };
}
