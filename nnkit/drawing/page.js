import { byId, complain, keyboardCursor, latest, make, placeOf, post } from "./shared.js";

const MOST_BARS = 12;
const pad = byId("pad"), pen = pad.getContext("2d", { willReadFrequently: true });
Object.assign(pen, { lineWidth: 12, lineCap: "round", lineJoin: "round" });
let pointer = null, last = null, keyIsDown = false;

const ask = latest(async () => {
  const ink = pen.getImageData(0, 0, pad.width, pad.height).data.filter((_, i) => i % 4 === 3);
  const reply = await post("predict", ink);
  complain(reply.error);
  show(reply.error ? { answer: "none", characters: [], classes: [], note: "" } : reply);
});

function stroke(from, to) {
  pen.beginPath();
  pen.moveTo(from[0] * pad.width, from[1] * pad.height);
  pen.lineTo(to[0] * pad.width + 0.01, to[1] * pad.height);
  pen.stroke();
  ask();
}

function clear() {
  pen.clearRect(0, 0, pad.width, pad.height);
  keyIsDown = false;
  ask();
}

function picture(pixels, [height, width, channels = 1], i) {
  const image = new ImageData(width, height);
  image.data.forEach((_, at) => {
    image.data[at] = at % 4 === 3 ? 255 : pixels[(at >> 2) * channels + ((at % 4) % channels)];
  });
  const canvas = make("canvas", { width, height, role: "img", "aria-label": `Character ${i + 1}` });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

function show({ answer, blank, characters, classes, shape, note }) {
  byId("answer").textContent = blank ? "nothing yet" : answer;
  byId("note").textContent = note;
  byId("seen").replaceChildren(...characters.map(({ pixels }, i) => picture(pixels, shape, i)));
  byId("bars-title").textContent = `How sure it is${characters.length > 1 ? " of the last character" : ""}`;
  const rows = classes.map((name, i) => ({ name, value: blank ? 0 : characters.at(-1).probabilities[i] }));
  const shown = rows.length > MOST_BARS ? rows.sort((a, b) => b.value - a.value).slice(0, MOST_BARS) : rows;
  byId("bars").replaceChildren(...shown.flatMap(({ name, value }) => [
    make("span", {}, name),
    make("progress", { value, "aria-label": name }),
    make("span", {}, `${(100 * value).toFixed(1)}%`),
  ]));
}

// Only the first finger draws, and only the main button.
pad.onpointerdown = (event) => {
  if (pointer !== null || event.button) return;
  pad.setPointerCapture((pointer = event.pointerId));
  stroke((last = placeOf(event, pad)), last);
};
pad.onpointermove = (event) => event.pointerId === pointer && stroke(last, (last = placeOf(event, pad)));
pad.onlostpointercapture = (event) => { if (event.pointerId === pointer) pointer = null; };

const cursor = keyboardCursor(pad, byId("cursor"), (from, to) => keyIsDown && stroke(from, to));
pad.onkeydown = (event) => {
  if (["Delete", "Backspace"].includes(event.key)) clear();
  if (event.key !== " ") return;
  event.preventDefault();
  if ((keyIsDown = !keyIsDown)) stroke(cursor, cursor);
};
byId("clear").onclick = clear;
ask();
