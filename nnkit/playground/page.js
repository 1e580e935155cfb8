// The address is the set-up. Any change to it starts a new run on the server.

import { field, menu, part, slider } from "./controls.js";
import { COLOURS, drawActivation, drawAnswers, drawLosses, drawNetwork } from "./pictures.js";
import { byId, complain, keyboardCursor, latest, make, placeOf, post } from "./shared.js";

const OWN = "(yours)", BY_HAND = "(points)", MOST_HISTORY = 1000;
const menus = await post("menus");
let setup, run, scene, frame, history, playing = false, isFresh = true, stepsWanted = 0;
const get = (key, usual = "") => setup.get(key) ?? usual;
const points = () => get("points").split(";").filter(Boolean);

function readAddress() {
  setup = new URLSearchParams(location.hash.slice(1));
  if (!setup.has("data")) {
    setup.set("data", menus.own ? OWN : "circles");
    if (!setup.has("layer")) setAll("layer", ["6 tanh", "4 tanh"]);
  }
  buildControls();
  restart();
}

function setAll(key, values) {
  setup.delete(key);
  values.filter(Boolean).forEach((value) => setup.append(key, value));
}

// `rebuilds` is for a choice that brings other controls with it.
function change(key, values, rebuilds = false) {
  setAll(key, [values].flat());
  if (rebuilds) buildControls();
  restart();
}

function restart() {
  window.history.replaceState(null, "", `#${String(setup).replace(/%(3A|2C|3B|28|29)/g, decodeURIComponent)}`);
  isFresh = true;
  work();
}

function buildControls() {
  const focusable = () => [...document.querySelectorAll("main :is(select, input, button)")];
  const focused = focusable().indexOf(document.activeElement);
  const { parts, limits, own, rates } = menus, on = (key) => (value, rebuilds) => change(key, value, rebuilds);
  const data = get("data"), columns = data === OWN ? own?.columns ?? [] : [];
  if (!setup.has("column") || !columns.length) setAll("column", columns.slice(0, 2));
  const column = (i) => (name) => change("column", Object.assign(setup.getAll("column"), { [i]: name }), true);
  const sets = [...(own ? [[OWN, own.name]] : []), [BY_HAND, "points by hand"]];
  byId("data").replaceChildren(
    ...part("data set", parts.dataset, data, on("data"), sets),
    ...(columns.length ? [columns, [["", "none"], ...columns]] : []).map((names, i) =>
      menu(`input ${i + 1}`, names, setup.getAll("column")[i] ?? "", column(i))),
  );
  const newOptimizer = (spec, isNew) => {
    if (isNew && rates[spec]) setup.set("lr", rates[spec]);
    change("optimizer", spec, isNew);
  };
  byId("training").replaceChildren(
    ...part("method", parts.search, get("search"), on("search"), [["", "backpropagation"]]),
    ...(setup.has("search") ? [] : [
      slider("learning rate", get("lr", "0.01"), on("lr"), { min: -4, max: 1, step: 0.1 }, (v) => Number((10 ** v).toPrecision(2)), Math.log10),
      ...part("optimizer", parts.optimizer, get("optimizer", "adam"), newOptimizer),
      field("batch size", get("batch", "32"), on("batch"), { type: "number", min: 1, max: limits.batch }),
    ]),
    ...part("loss", parts.loss, get("loss"), on("loss"), [["", "the usual"]]),
    ...part("starting weights", parts.initializer, get("init", "auto"), on("init")),
    field("seed", get("seed", "0"), on("seed"), { type: "number", min: 0 }),
  );
  const layers = setup.getAll("layer").slice(0, limits.layers);
  byId("layers").replaceChildren(...layers.map(layerControls));
  byId("fewer").disabled = !layers.length;
  byId("more").disabled = layers.length >= limits.layers;
  byId("placing").hidden = byId("download-points").hidden = data !== BY_HAND;
  if (data === BY_HAND) byId("answers").tabIndex = 0;
  else byId("answers").removeAttribute("tabindex");
  focusable()[focused]?.focus();
}

function layerControls(layer, i) {
  const words = layer.match(/^(\S*) ?(.*)$/s).slice(1);
  const on = (word) => (value, rebuilds) => {
    words[word] = value;
    change("layer", Object.assign(setup.getAll("layer"), { [i]: words.join(" ") }), rebuilds);
  };
  return make("fieldset", { className: "fields" },
    make("legend", {}, `Layer ${i + 1}`),
    field("neurons", words[0], on(0), { type: "number", min: 1, max: menus.limits.units }),
    ...part("activation", menus.parts.activation, words[1], on(1)),
    make("canvas", { role: "img", "aria-label": "The activation and its derivative, from -5 to 5" }));
}

const work = latest(async () => {
  const steps = isFresh ? 0 : playing ? Number(byId("speed").value) : stepsWanted;
  if (!isFresh && !steps) return;
  if (isFresh) run = { address: String(setup), run: String(Math.random()) };
  [isFresh, stepsWanted] = [false, steps ? 0 : stepsWanted];
  const reply = await post("step", JSON.stringify({ ...run, steps }));
  complain(reply.error);
  document.body.classList.toggle("stale", Boolean(reply.error) && get("data") !== BY_HAND);
  if (!steps) [scene, frame, history] = [reply.error ? null : reply, null, []];
  if (reply.error || reply.ended) setPlaying(false);
  if (!reply.error) {
    frame = reply;
    if (history.length > MOST_HISTORY) history = history.filter((_, i) => i % 2 === 0);
    history.push([frame.count, ...Object.values(frame.scores).map(([loss]) => loss)]);
  }
  byId("play").disabled = byId("step").disabled = Boolean(reply.error || reply.ended);
  byId("download").disabled = Boolean(reply.error);
  draw(!steps);
  if (playing || stepsWanted) requestAnimationFrame(work);
});

function key(colour, text) {
  const dot = make("span", { className: "key" });
  dot.style.background = colour;
  return make("span", {}, dot, text);
}

function draw(isNew = true) {
  if (!frame) {
    if (get("data") !== BY_HAND) return;
    const placed = points().map((point) => [...point.split(",").map(Number), 1]);
    drawAnswers(byId("answers"), { extent: [[-1, 1], [-1, 1]], inputs: ["x", "y"], points: { placed } });
    return;
  }
  drawAnswers(byId("answers"), scene, frame);
  drawNetwork(byId("diagram"), scene, frame);
  drawLosses(byId("losses"), history);
  byId("count").textContent = `${setup.has("search") ? "Generation" : "Epoch"} ${frame.count.toLocaleString("en")}`;
  byId("command").textContent = frame.command;
  byId("scores").replaceChildren(...Object.entries(frame.scores).map(([name, [loss, figure]], i) => {
    const quality = scene.hasClasses ? `${(100 * figure).toFixed(0)}% right` : `R² ${figure.toFixed(2)}`;
    return key(i ? "var(--text)" : "var(--accent)", `${name} ${loss < 1e4 ? loss.toFixed(3) : loss.toExponential(1)}, ${quality}`);
  }));
  if (!isNew) return;
  const names = frame.curve ? ["data", "the network"] : scene.names.slice(0, 16);
  const ringed = scene.points.test ? [make("span", {}, "Ringed points are test rows.")] : [];
  byId("legend").replaceChildren(...names.map((name, i) => key(COLOURS[i % COLOURS.length], name)), ...ringed);
  byId("layers").querySelectorAll("canvas").forEach((canvas, i) => drawActivation(canvas, scene.activations[i] ?? {}));
}

function setPlaying(value) {
  playing = value;
  byId("play").textContent = playing ? "Pause" : "Play";
  if (playing) work();
}

function place([across, down]) {
  if (get("data") !== BY_HAND) return;
  const label = Number(byId("class").value), at = [2 * across - 1, 1 - 2 * down].map((v) => Math.min(Math.max(v, -1), 1));
  change("points", [...points(), [...at.map((v) => Number(v.toFixed(2))), label]].join(";"));
}

function download(name, text) {
  const link = make("a", { href: URL.createObjectURL(new Blob([text])), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}

const cursor = keyboardCursor(byId("answers"), byId("cursor"));
const clicks = {
  play: () => setPlaying(!playing),
  step: () => { setPlaying(false); stepsWanted += 1; work(); },
  reset: () => { setPlaying(false); restart(); },
  more: () => change("layer", [...setup.getAll("layer"), setup.getAll("layer").at(-1) ?? "4 tanh"], true),
  fewer: () => change("layer", setup.getAll("layer").slice(0, -1), true),
  answers: (event) => place(placeOf(event, event.target)),
  undo: () => change("points", points().slice(0, -1).join(";")),
  wipe: () => change("points", ""),
  "download-points": () => download("points.csv", ["x,y,class", ...points(), ""].join("\n")),
  download: async () => {
    const reply = await post("model", JSON.stringify({ ...run, steps: 1 }));
    if (reply.error) complain(reply.error);
    else download("model.json", reply.text);
  },
};
for (const [id, onclick] of Object.entries(clicks)) byId(id).onclick = onclick;
byId("answers").onkeydown = (event) => event.key === "Enter" && place(cursor);
window.onhashchange = readAddress;
window.onresize = matchMedia("(prefers-color-scheme: dark)").onchange = () => draw();
if (menus.error) complain(menus.error);
else readAddress();
