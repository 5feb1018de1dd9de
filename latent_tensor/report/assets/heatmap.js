// The connectivity matrix on a canvas, with related communities adjacent.

function makeHeatmap(items) {
  const canvas = byId("heatmap"), { order } = DATA.map;
  const { chance, steps } = DATA.rates, codes = atob(DATA.rates.codes);
  const doublings = (a, b) => (codes.charCodeAt(a * COUNT + b) - chance) / steps;
  const times = (power) => `${Number((2 ** power).toPrecision(2)).toLocaleString("en", { maximumFractionDigits: 4 })}×`;
  const MARGIN = 30, KEY = 62, LOW = -5;
  let high = 1, side = 1;
  for (let i = 0; i < codes.length; i++) high = Math.max(high, Math.ceil((codes.charCodeAt(i) - chance) / steps));

  // Quiet blue below chance, white at chance, and through orange to dark red above it.
  const STOPS = [[176, 198, 224], [250, 250, 248], [244, 158, 84], [128, 20, 48]];
  function colour(power) {
    const at = power < 0 ? 1 - Math.min(power / LOW, 1) : 1 + 2 * Math.min(power / high, 0.9999) ** 0.8;
    const i = Math.floor(at);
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
    pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
    order.forEach((a, row) => {
      const middle = (row + 0.5) * cell, chosen = a === shell.chosen;
      pen.fillStyle = "#fff";
      if (cell > 9) {
        pen.fillRect(0, row * cell - 0.5, side, 1);
        pen.fillRect(row * cell - 0.5, 0, 1, side);
      }
      pen.fillStyle = chosen ? "#1b2430" : "#5d6877";
      if (cell > 15 || chosen) {
        pen.fillText(a, -14, middle);
        pen.fillText(a, middle, -11);
      }
      if (cell > 40) order.forEach((b, column) => {
        pen.fillStyle = doublings(a, b) > 0.6 * high ? "#fff" : "#1b2430";
        pen.fillText(times(doublings(a, b)), (column + 0.5) * cell, middle);
      });
    });
    const start = PLACE[shell.chosen] * cell;
    Object.assign(pen, { strokeStyle: cell > 4 ? "#1b2430" : "#1b243055", textAlign: "left" });
    pen.strokeRect(0, start, side, cell);
    pen.strokeRect(start, 0, cell, side);
    drawKey(pen);
  }

  function drawKey(pen) {
    const height = Math.min(side, 220), level = (power) => (height * (high - power)) / (high - LOW);
    for (let y = 0; y < height; y++) {
      pen.fillStyle = `rgb(${colour(high - ((high - LOW) * y) / height)})`;
      pen.fillRect(side + 12, y, 10, 1.5);
    }
    pen.fillStyle = "#5d6877";
    for (const power of [high, 0, LOW]) pen.fillText(times(power), side + 26, level(power));
  }

  function pairAt(event) {
    const [column, row] = [event.offsetX, event.offsetY].map((v) => Math.floor(((v - MARGIN) / side) * COUNT));
    return row in order && column in order ? [order[row], order[column]] : null;
  }
  canvas.onpointermove = (event) => {
    const pair = pairAt(event);
    if (!pair) return hideTip();
    showTip(event, [`About ${times(doublings(...pair))} chance`, ...pair.map((i) => `${i} · ${items[i].title}`)]);
  };
  canvas.onpointerleave = hideTip;
  canvas.onclick = (event) => pairAt(event) && shell.select(pairAt(event)[0]);
  onWidth(canvas, draw);
  return draw;
}
