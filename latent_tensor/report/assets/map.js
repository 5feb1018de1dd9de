// The map: a circle for each component, with as many labels as fit at the present zoom.

function makeMap(items, select) {
  const { circles, links, width } = DATA.map;
  const root = byId("map");
  const view = { zoom: 1, x: width / 2, y: 0.5 };
  const bySize = range(COUNT).sort((a, b) => circles[b][2] - circles[a][2]);
  const ruler = document.createElement("canvas").getContext("2d");
  ruler.font = `550 100px ${getComputedStyle(root).fontFamily}`;
  const names = items.map((item) => shorten(item.short, 20));
  const nameWidths = names.map((name) => ruler.measureText(name).width / 100);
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

  // Names go to the chosen component, then to the largest, wherever they cover no other label.
  function label(at, w, h) {
    const taken = [], texts = [];
    function put(text, x, y, size, length, attributes) {
      const box = [x - length / 2 - 2, y - size / 2, x + length / 2 + 2, y + size / 2];
      if (taken.some((b) => b[0] < box[2] && box[0] < b[2] && b[1] < box[3] && box[1] < b[3])) {
        return false;
      }
      taken.push(box);
      texts.push(svg("text", { x, y: y + 0.35 * size, "font-size": size, ...attributes }, text));
      return true;
    }
    const visible = [chosen, ...bySize.filter((i) => i !== chosen)].filter((i) =>
      (!lit || lit.has(i)) && at[i][0] > 0 && at[i][0] < w && at[i][1] > 0 && at[i][1] < h);
    visible.forEach((i, rank) => {
      const [x, y, r] = at[i];
      const size = clamp(r / 3.2, 11, 16), length = nameWidths[i] * size;
      const left = clamp(x, length / 2 + 2, w - length / 2 - 2);
      const below = Math.min(y + (r > 17 ? 0.6 * size : r + 7), h - 7);
      const named = (r > 17 || rank < 24) && put(names[i], left, below, size, length, { class: "name" });
      const digits = String(i), small = clamp(r / 1.3, 8, size);
      if (r < 0.3 * small * digits.length + 1.5) return;
      const level = named && r > 17 ? y - 0.6 * size : y;
      put(digits, x, level, small, 0.5 * small * digits.length, { paint: i });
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
