// Lists the sections that hold every word of the query, with those that have them in the title first.
const query = new URLSearchParams(location.search).get("q") ?? "";
const words = query.toLowerCase().split(/\s+/).filter(Boolean);
const results = document.getElementById("mkdocs-search-results");

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function rank({ title, text }) {
  const counts = words.map((word) => 20 * title.toLowerCase().includes(word) + text.toLowerCase().split(word).length - 1);
  return Math.min(...counts);
}

if (results && words.length) {
  document.getElementById("mkdocs-search-query").value = query;
  const found = index.docs.filter((one) => one.location.includes("#") && rank(one)).sort((a, b) => rank(b) - rank(a));
  results.replaceChildren(...found.slice(0, 30).map(({ location, title, text }) => {
    const start = Math.max(text.toLowerCase().indexOf(words[0]) - 60, 0);
    const page = index.docs.find((one) => one.location === location.split("#")[0]).title;
    const link = element("a", { href: location }, page === title ? title : `${page}: ${title}`);
    return element("article", {}, element("h3", {}, link), element("p", {}, `${start ? "… " : ""}${text.slice(start, start + 200)} …`));
  }));
  if (!found.length) results.textContent = "Nothing holds all of these words.";
} else if (results) results.textContent = "";
