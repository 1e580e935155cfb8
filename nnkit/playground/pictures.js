// Drawing a frame. Nothing here knows the server or the controls.

export const COLOURS = ["#2b7bd6", "#e8871e", "#2e9e5b", "#c84a8c", "#7a5cd0", "#a08a1a", "#1aa3b0", "#c93c2c"];
const RGB = COLOURS.map((hex) => [1, 3, 5].map((i) => parseInt(hex.slice(i, i + 2), 16)));
const scratch = document.createElement("canvas");
const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

// A cleared pen that draws in CSS pixels, as sharply as the screen allows.
function penOf(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "12px system-ui, sans-serif", lineJoin: "round", fillStyle: theme("--card") });
  pen.fillRect(0, 0, width, height);
  return { pen, width, height };
}

// `packed` has two bytes for each place: which colour, and how strong.
function shade(pen, packed, inputs, depth, ...box) {
  const bytes = atob(packed), count = bytes.length / 2;
  const width = inputs === 2 ? Math.round(Math.sqrt(count)) : count;
  const image = new ImageData(width, count / width);
  for (let i = 0; i < count; i++) {
    image.data.set(RGB[bytes.charCodeAt(2 * i) % RGB.length], 4 * i);
    image.data[4 * i + 3] = depth * bytes.charCodeAt(2 * i + 1);
  }
  Object.assign(scratch, { width, height: image.height }).getContext("2d").putImageData(image, 0, 0);
  pen.drawImage(scratch, ...box);
}

// A line through [x, y] pairs, with a gap wherever one is null.
function line(pen, points, colour, lineWidth = 2) {
  Object.assign(pen, { strokeStyle: colour, lineWidth }).beginPath();
  points.forEach((point, i) => point && pen[points[i - 1] ? "lineTo" : "moveTo"](...point));
  pen.stroke();
}

function label(pen, text, x, y, textAlign = "left", most = undefined) {
  Object.assign(pen, { textAlign, fillStyle: theme("--quiet") }).fillText(text, x, y, most);
}

const scale = (low, high, start, end) => (v) => start + ((v - low) / (high - low || 1)) * (end - start);
const brief = (value) => String(Number(value.toPrecision(3)));

export function drawAnswers(canvas, scene, frame) {
  const { pen, width, height } = penOf(canvas), inputs = scene.extent.length;
  const heights = Object.values(scene.points).flat().map((point) => point[1]);
  const [least, most] = [Math.min(...heights), Math.max(...heights)], margin = (most - least) / 6 || 1;
  const [[left, right], [low, high] = [least - margin, most + margin]] = scene.extent;
  const x = scale(left, right, 0, width), y = scale(low, high, height, 0);
  if (frame && !frame.curve) shade(pen, frame.answers, inputs, 0.5, 0, 0, width, height);
  const radius = heights.length > 40 ? 3.2 : 7;
  for (const [name, points] of Object.entries(scene.points)) {
    for (const point of points) {
      const [which, strength] = frame?.curve ? [0, 1] : point.slice(-2);
      pen.beginPath();
      pen.arc(x(point[0]), y(point[1]), radius, 0, 7);
      Object.assign(pen, { fillStyle: theme("--card") }).fill();
      Object.assign(pen, { fillStyle: COLOURS[which % COLOURS.length], globalAlpha: strength }).fill();
      const strokeStyle = theme(name === "test" ? "--text" : "--card");
      Object.assign(pen, { strokeStyle, lineWidth: 1, globalAlpha: 1 }).stroke();
    }
  }
  const curve = frame?.curve?.map((value, i, all) => [((i + 0.5) / all.length) * width, y(value)]);
  if (curve) line(pen, curve, COLOURS[1], 3);
  label(pen, `${scene.inputs[0]}: ${brief(left)} to ${brief(right)} →`, width - 6, height - 7, "right");
  if (inputs === 2 || curve) label(pen, `↑ ${scene.inputs[1] ?? "target"}: ${brief(low)} to ${brief(high)}`, 6, 16);
}

export function drawNetwork(canvas, scene, frame) {
  const counts = [...frame.neurons.map((layer) => layer.length), frame.weights.at(-1)[0].length];
  canvas.style.height = `${Math.max(260, 30 * Math.max(...counts.slice(0, -1)) + 20)}px`;
  const { pen, width, height } = penOf(canvas);
  const sides = counts.map((count) => Math.min(56, (height - 20) / count - 4, (0.55 * width) / counts.length));
  const x = scale(0, counts.length - 1, 30, width - 30);
  const y = (layer, i) => (height - 20) / 2 + (i - (counts[layer] - 1) / 2) * Math.min((height - 20) / counts[layer], 90);
  sides[counts.length - 1] = Math.min(sides.at(-1), 14);
  frame.weights.forEach((matrix, layer) => matrix.forEach((row, i) => row.forEach((weight, j) => {
    const [from, to] = [x(layer) + sides[layer] / 2, x(layer + 1) - sides[layer + 1] / 2], middle = (from + to) / 2;
    const size = Math.min(Math.abs(weight), 4), [start, end] = [y(layer, i), y(layer + 1, j)];
    Object.assign(pen, { strokeStyle: COLOURS[+(weight > 0)], lineWidth: 0.4 + size, globalAlpha: 0.25 + 0.15 * size });
    pen.beginPath();
    pen.moveTo(from, start);
    pen.bezierCurveTo(middle, start, middle, end, to, end);
    pen.stroke();
  })));
  Object.assign(pen, { globalAlpha: 1, lineWidth: 1, strokeStyle: theme("--quiet") });
  counts.forEach((count, layer) => {
    const side = sides[layer], isLast = layer === counts.length - 1;
    for (let i = 0; i < count; i++) {
      const box = [x(layer) - side / 2, y(layer, i) - side / 2, side, side];
      if (!isLast) shade(pen, frame.neurons[layer][i], scene.extent.length, 1, ...box);
      const own = scene.hasClasses ? COLOURS[(count === 1 ? 1 : i) % COLOURS.length] : theme("--quiet");
      if (isLast) Object.assign(pen, { fillStyle: own }).fillRect(...box);
      pen.strokeRect(...box);
      if (!layer) label(pen, scene.inputs[i], x(0), box[1] + side + 13, "center", 60);
    }
    label(pen, isLast ? "outputs" : layer || "inputs", x(layer), height - 3, "center");
  });
}

// `history` has [count, training loss, test loss] for each frame.
export function drawLosses(canvas, history) {
  const { pen, width, height } = penOf(canvas);
  const top = history.reduce((most, [, training, test = 0]) => Math.max(most, training, test), 0);
  const x = scale(0, Math.max(history.at(-1)[0], 10), 44, width - 2), y = scale(0, top, height - 4, 6);
  line(pen, [[x(0), 0], [x(0), y(0)], [width, y(0)]], theme("--line"), 1);
  label(pen, brief(top), 40, 12, "right", 40);
  label(pen, "0", 40, height - 2, "right");
  [theme("--accent"), theme("--text")].forEach((colour, i) => {
    line(pen, history.map((row) => (row[i + 1] === undefined ? null : [x(row[0]), y(row[i + 1])])), colour);
  });
}

export function drawActivation(canvas, curves) {
  const { pen, width, height } = penOf(canvas);
  const all = Object.values(curves).flat().filter((value) => value !== null);
  const [low, high] = [Math.max(Math.min(0, ...all), -5), Math.min(Math.max(0, ...all), 5)];
  const y = scale(low, high, height - 18, 4);
  line(pen, [[0, y(0)], [width, y(0)]], theme("--line"), 1);
  line(pen, [[width / 2, 0], [width / 2, height - 16]], theme("--line"), 1);
  for (const [name, values] of Object.entries(curves)) {
    const isValue = name === "value", colour = isValue ? theme("--accent") : COLOURS[1];
    line(pen, values.map((v, i) => (v === null ? null : [(i / (values.length - 1)) * width, y(v)])), colour);
    Object.assign(pen, { fillStyle: theme("--card") }).fillRect(isValue ? 0 : 50, height - 15, isValue ? 50 : width, 15);
    Object.assign(pen, { fillStyle: colour, textAlign: isValue ? "left" : "right" });
    pen.fillText(name, isValue ? 0 : width, height - 3);
  }
  label(pen, brief(high), width / 2 - 4, 12, "right");
}
