// The connectivity matrix on a canvas, with related communities adjacent.

function makeHeatmap(items) {
  const canvas = byId("heatmap"), { order } = DATA.map;
  const { chance, steps, exact } = DATA.rates, codes = atob(DATA.rates.codes);
  const doublings = (a, b) =>
    exact.length ? Math.log2(exact[a * COUNT + b]) : (codes.charCodeAt(a * COUNT + b) - chance) / steps;
  const times = (power) => `${decimal((2 ** power).toPrecision(2))}×`;
  const MARGIN = 30, KEY = 84;
  const tally = new Uint32Array(256);
  for (let i = 0; i < codes.length; i++) tally[codes.charCodeAt(i)]++;
  // The scale runs from the second percentile to the largest rate, and always holds chance.
  let side = 1, below = 0;
  const low = Math.min((tally.findIndex((n) => (below += n) > 0.02 * codes.length) - chance) / steps, -1);
  const top = exact.length ? Math.log2(largest(exact)) : (tally.findLastIndex((n) => n) - chance) / steps;
  const high = Math.max(top, 1);
  const level = (power) => clamp(power < 0 ? 1 - power / low : 1 + power / high, 0, 2) / 2;

  const STOPS = [[248, 251, 244], [184, 227, 200], [78, 180, 196], [40, 100, 172], [18, 30, 90]];
  function colour(power) {
    const at = 3.9999 * level(power), i = Math.floor(at);
    return STOPS[i].map((value, c) => Math.round(value + (STOPS[i + 1][c] - value) * (at - i)));
  }

  const cells = html("canvas", { width: COUNT, height: COUNT });
  const pixels = new ImageData(COUNT, COUNT);
  const palette = range(256).map((code) => [...colour((code - chance) / steps), 255]);
  order.forEach((a, row) => order.forEach((b, column) =>
    pixels.data.set(palette[codes.charCodeAt(a * COUNT + b)], 4 * (row * COUNT + column))));
  cells.getContext("2d").putImageData(pixels, 0, 0);

  function draw() {
    const width = canvas.clientWidth, pen = canvas.getContext("2d");
    side = Math.min(width - MARGIN - KEY, 640);
    const cell = side / COUNT, height = side + MARGIN + 2;
    canvas.style.height = `${height}px`;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.translate(MARGIN, MARGIN);
    pen.imageSmoothingEnabled = cell * devicePixelRatio < 1;
    pen.imageSmoothingQuality = "high";
    pen.drawImage(cells, 0, 0, side, side);
    Object.assign(pen, { textAlign: "center", textBaseline: "middle" });
    const font = (size) => (pen.font = `${size}px ${getComputedStyle(canvas).fontFamily}`);
    font(cell > 15 || cell <= 10.5 ? clamp(cell / 7, 11, 16) : 8);
    order.forEach((a, row) => {
      const middle = (row + 0.5) * cell, chosen = a === shell.chosen;
      pen.fillStyle = "#fff";
      if (cell > 9) {
        pen.fillRect(0, row * cell - 0.5, side, 1);
        pen.fillRect(row * cell - 0.5, 0, 1, side);
      }
      pen.fillStyle = chosen ? "#1b2430" : "#5d6877";
      if (cell > 10.5 || chosen) {
        pen.fillText(a, -14, middle);
        pen.fillText(a, middle, -11);
      }
      if (cell > 44) order.forEach((b, column) => {
        pen.fillStyle = level(doublings(a, b)) > 0.58 ? "#fff" : "#1b2430";
        pen.fillText(times(doublings(a, b)), (column + 0.5) * cell, middle);
      });
    });
    const start = PLACE[shell.chosen] * cell;
    Object.assign(pen, { strokeStyle: cell > 4 ? "#1b2430" : "#1b243055", textAlign: "left" });
    pen.strokeRect(0, start, side, cell);
    pen.strokeRect(start, 0, cell, side);
    font(11);
    drawKey(pen);
  }

  function drawKey(pen) {
    const height = Math.min(side, 220), ramp = pen.createLinearGradient(0, height, 0, 0);
    STOPS.forEach((stop, i) => ramp.addColorStop(i / (STOPS.length - 1), `rgb(${stop})`));
    pen.fillStyle = ramp;
    pen.fillRect(side + 12, 0, 10, height);
    pen.fillStyle = "#5d6877";
    for (const power of [high, 0, low]) pen.fillText(times(power), side + 26, height * (1 - level(power)));
  }

  function pairAt(event) {
    const [column, row] = [event.offsetX, event.offsetY].map((v) => Math.floor(((v - MARGIN) / side) * COUNT));
    return row in order && column in order ? [order[row], order[column]] : null;
  }
  canvas.onpointermove = (event) => {
    const pair = pairAt(event);
    if (!pair) return hideTip();
    showTip(event, [`${exact.length ? "" : "About "}${times(doublings(...pair))} chance`, ...pair.map((i) => `${i} · ${items[i].title}`)]);
  };
  canvas.onpointerleave = hideTip;
  canvas.onclick = (event) => pairAt(event) && shell.select(pairAt(event)[0]);
  onWidth(canvas, draw);
  return draw;
}
