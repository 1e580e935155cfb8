const MOST_BARS = 12;
const [pad, seen, note, answer, bars] =
  ["pad", "seen", "note", "answer", "bars"].map((id) => document.getElementById(id));
const pen = pad.getContext("2d", { willReadFrequently: true });
Object.assign(pen, { lineWidth: 16, lineCap: "round", lineJoin: "round" });
let last = null, asking = false, changed = false;

function stroke(event) {
  const point = [event.offsetX, event.offsetY];
  pen.beginPath();
  pen.moveTo(...(last ?? point));
  pen.lineTo(point[0] + 0.01, point[1]);
  pen.stroke();
  last = point;
  ask();
}

// One request at a time, always followed by one for the newest drawing.
async function ask() {
  changed = true;
  if (asking) return;
  asking = true;
  while (changed) {
    changed = false;
    const ink = pen.getImageData(0, 0, pad.width, pad.height).data.filter((_, i) => i % 4 === 3);
    try {
      show(await (await fetch("predict", { method: "POST", body: ink })).json());
    } catch {
      note.textContent = "nnkit draw has stopped. Start it again.";
    }
  }
  asking = false;
}

function show(reply) {
  note.textContent = reply.error ?? reply.note;
  if (reply.error) return;
  const [height, width, channels = 1] = reply.shape;
  const image = new ImageData(width, height);
  image.data.forEach((_, i) => {
    image.data[i] = i % 4 === 3 ? 255 : reply.pixels[(i >> 2) * channels + ((i % 4) % channels)];
  });
  Object.assign(seen, { width, height }).getContext("2d").putImageData(image, 0, 0);

  const rows = reply.classes.map((name, i) => ({ name, share: reply.blank ? 0 : reply.probabilities[i] }));
  const ranked = [...rows].sort((a, b) => b.share - a.share);
  answer.textContent = reply.blank ? "nothing yet" : ranked[0].name;
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  bars.replaceChildren(
    ...(rows.length > MOST_BARS ? ranked.slice(0, MOST_BARS) : rows).flatMap(({ name, share }) => [
      make("span", { textContent: name }),
      make("progress", { value: share }),
      make("output", { textContent: `${(100 * share).toFixed(1)}%` }),
    ]),
  );
}

pad.onpointerdown = (event) => {
  pad.setPointerCapture(event.pointerId);
  stroke(event);
};
pad.onpointermove = (event) => last && stroke(event);
pad.onpointerup = pad.onpointercancel = () => { last = null; };
document.getElementById("clear").onclick = () => {
  pen.clearRect(0, 0, pad.width, pad.height);
  ask();
};
ask();
