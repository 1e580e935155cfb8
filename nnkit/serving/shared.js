// What both pages need. Text from the server is only ever set as text.

export const byId = (id) => document.getElementById(id);

// An element. Keys with a hyphen, and `role`, are attributes; the others are properties.
export function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [key, value] of Object.entries(properties)) {
    if (key.includes("-") || key === "role") element.setAttribute(key, value);
    else element[key] = value;
  }
  element.append(...children);
  return element;
}

// The server's reply, or one with an `error` in words.
export async function post(action, body) {
  try {
    const response = await fetch(action, { method: "POST", body });
    if (response.status === 413) return { error: "That is too large for this page." };
    return await response.json();
  } catch {
    return { error: `${document.title} has stopped. Start it again in the terminal.`, gone: true };
  }
}

export function complain(text) {
  const problem = byId("problem");
  if (problem.textContent !== (text ?? "")) problem.textContent = text ?? "";
}

// Calls `work` once at a time, and always once more after the latest request.
export function latest(work) {
  let busy = false, wanted = false;
  return async () => {
    wanted = true;
    if (busy) return;
    busy = true;
    try {
      while (wanted) {
        wanted = false;
        await work();
      }
    } finally {
      busy = false;
    }
  };
}

// Where a pointer is on an element, from 0 to 1 across and down.
export function placeOf(event, element) {
  const box = element.getBoundingClientRect();
  return [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
}

// A cursor that the arrow keys move over `element`. `moved` gets its place before and after.
export function keyboardCursor(element, cursor, moved = () => {}) {
  const steps = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
  const place = [0.5, 0.5];
  element.addEventListener("keydown", (event) => {
    if (!steps[event.key]) return;
    event.preventDefault();
    const before = [...place];
    steps[event.key].forEach((step, i) => { place[i] = Math.min(Math.max(place[i] + step / 20, 0), 1); });
    Object.assign(cursor.style, { left: `${100 * place[0]}%`, top: `${100 * place[1]}%` });
    moved(before, place);
  });
  return place;
}
