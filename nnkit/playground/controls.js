// The controls. Each shows one value of the address, and reports a new one as text.

import { make } from "./shared.js";

const labelled = (name, control) => make("label", {}, name, control);

export function menu(name, choices, value, change) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  if (!pairs.some(([own]) => own === value)) pairs.push([value, value]); // the server will say why not
  const options = pairs.map(([own, text]) => make("option", { value: own, selected: own === value }, text));
  return labelled(name, make("select", { onchange: (event) => change(event.target.value) }, ...options));
}

export function field(name, value, change, properties = {}) {
  const onchange = (event) => change(event.target.value.trim());
  return labelled(name, make("input", { value, onchange, spellcheck: false, autocapitalize: "off", ...properties }));
}

// A number to type, and a slider for it. `to` and `from` convert the slider's place.
export function slider(name, value, change, range, to = Number, from = Number) {
  const typed = field(name, value, (text) => { track.value = from(text); change(text); }, { inputMode: "decimal" });
  const track = make("input", { type: "range", ...range, value: from(value), "aria-label": `${name} slider` });
  track.oninput = () => change((typed.lastChild.value = String(to(track.value))));
  return make("div", { className: "slider" }, typed, track);
}

function optionControl(name, about, value, change) {
  if (about.choices) return menu(name, about.choices, value, change);
  if (about.text) return field("y =", value, change, { "aria-label": "formula in z" });
  const usual = about.default, isFraction = 0 < usual && usual < 1 || /momentum|decay/.test(name);
  if (usual && Math.abs(usual) < 0.001) return field(name, value, change);
  const range = about.whole ? { min: 1, max: 10 * Math.max(usual, 1), step: 1 }
    : isFraction ? { min: 0, max: 0.99, step: 0.01 }
    : { min: usual > 0 ? usual / 10 : -3, max: usual > 0 ? 10 * usual : 3, step: usual > 0 ? usual / 10 : 0.1 };
  return slider(name, value, change, range);
}

// A menu of plugins, followed by the chosen one's options. `extras` are further choices.
export function part(name, known, spec, change, extras = []) {
  const [, chosen, rest = ""] = spec.match(/^([^:]*)(?::(.*))?$/s), controls = known[chosen] ?? {};
  const [first] = Object.keys(controls), values = {};
  if (controls[first]?.text) values[first] = rest.replace(/^\((.*)\)$/s, "$1");
  else for (const item of rest.split(",").filter(Boolean)) {
    const [value, key = first] = item.split("=").reverse();
    values[key] = value;
  }
  const spell = (own, options) => {
    const items = Object.entries(options).map(([key, value]) => (known[own][key]?.text ? `(${value})` : `${key}=${value}`));
    return items.length ? `${own}:${items.join(",")}` : own;
  };
  const fresh = (own) => {
    const needed = Object.entries(known[own] ?? {}).filter(([, about]) => about.text || about.needed);
    return spell(own, Object.fromEntries(needed.map(([key, about]) => [key, about.default])));
  };
  return [
    menu(name, [...extras, ...Object.keys(known)], chosen, (own) => change(fresh(own), true)),
    ...Object.entries(controls).map(([key, about]) => optionControl(
      key.replaceAll("_", " "), about, values[key] ?? String(about.default),
      (value) => change(spell(chosen, Object.assign(values, { [key]: value }))),
    )),
  ];
}
