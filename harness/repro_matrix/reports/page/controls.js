// Filters, clicks, keys, and the address of a result: #r and its position.

const form = document.getElementById("filters");
let opener = document.body;

function filter() {
  const chosen = new FormData(form);
  showView(select({ ...Object.fromEntries(chosen), verdicts: chosen.getAll("verdict") }));
  const [count, total] = [view.count, results.length].map((n) => n.toLocaleString("en"));
  document.getElementById("matching").value = view.count < results.length ? `${count} of ${total}` : "";
  document.getElementById("nothing").hidden = view.count > 0;
}

function offerCells() {
  const environments = new Map();
  for (const cell of data.cells) {
    const [name] = cell.split("/");
    if (!environments.has(name)) environments.set(name, element("optgroup", { label: name }));
    environments.get(name).append(new Option(cell, cell));
  }
  for (const [name, group] of environments) {
    if (environments.size > 1 && group.children.length > 1) group.prepend(new Option(`All of ${name}`, name));
    form.elements.cell.append(group);
  }
}

/** The page is narrower beside the panel, so its text wraps anew. What was clicked should not move. */
function steadily(change) {
  const before = opener.getBoundingClientRect().top;
  change();
  scrollBy(0, opener.getBoundingClientRect().top - before);
}

function open(result) {
  steadily(() => showDetail(result));
  layOut();
  pointAt(result);
  history.replaceState(null, "", `#r${result.position}`);
}

function close() {
  if (panel.hidden) return;
  steadily(() => (panel.hidden = true));
  opener.focus({ preventScroll: true });
  history.replaceState(null, "", "#");
}

function follow(address) {
  const result = results[/^#r(\d+)$/.exec(address)?.[1]];
  if (!result) return;
  open(result);
  panel.focus();
}

document.addEventListener("click", (event) => {
  const [link, tile] = [event.target.closest("a"), event.target.closest("[data-result]")];
  if (event.target.id === "close") close();
  if (link && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    if (!panel.contains(link)) opener = link;
    follow(link.hash);
  }
  if (tile) {
    opener = map;
    open(results[tile.dataset.result]);
  }
});

map.addEventListener("keydown", (event) => {
  const page = Math.floor((map.clientHeight - sizes.top) / ROW);
  const step = {
    ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1],
    PageUp: [-page, 0], PageDown: [page, 0], Home: [-Infinity, 0], End: [Infinity, 0],
  }[event.key];
  if (event.altKey || event.metaKey || !(step || ["Enter", " "].includes(event.key))) return;
  event.preventDefault();
  if (step) moveCursor(...step);
  document.getElementById("cursor")?.scrollIntoView({ block: "nearest" });
  if (underCursor() && !(step && panel.hidden)) {
    opener = map;
    open(underCursor());
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") close();
  if (event.key === "/" && event.target !== form.elements.text) {
    event.preventDefault();
    form.elements.text.focus();
  }
});

form.addEventListener("input", filter);
form.addEventListener("reset", () => setTimeout(filter)); // the fields are cleared after this event
form.addEventListener("submit", (event) => {
  event.preventDefault();
  map.focus();
});
addEventListener("hashchange", () => follow(location.hash));

offerCells();
filter();
follow(location.hash);
