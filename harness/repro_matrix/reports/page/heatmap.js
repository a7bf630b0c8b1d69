// The check × cell heat map. Only the rows and columns in sight are in the document.

const ROW = 28;
const NARROW_COLUMN = 32;
const LETTER = 7.3;
const SMALL_LETTER = 6.7;
const MARGIN = 8;
const TICK = 6;
const TICKS = Math.min(data.runs.length, 14);
const SPARE = 4;

const map = document.getElementById("map");
const clamp = (low, n, high) => Math.max(low, Math.min(n, high));
const longest = (texts) => texts.reduce((most, text) => Math.max(most, text.length), 0);
let view = { rows: [], columns: [], matches: [] };
let sizes;
let drawnAt;
let cursor = { row: 1, column: 0 };

/** The lines of a cell's name: its environment, each axis, and its device. */
function heading(cell) {
  const parts = data.cells[cell].split("/");
  return [parts[0], ...parts.slice(1, -1).join("/").split(/,(?=[a-z])/), parts.slice(1).at(-1)].filter(Boolean);
}

/** Turned on their sides, names have room only for what tells them apart. */
function shortened(headings) {
  const common = headings[0]?.filter((part) => headings.every((other) => other.includes(part)));
  return headings.map((parts) => {
    const own = headings.length > 1 ? parts.filter((part) => !common.includes(part)) : parts;
    const half = Math.ceil(own.length / 2);
    return [own.slice(0, half).join(" "), own.slice(half).join(" ")].filter(Boolean);
  });
}

function measure() {
  const [width, count] = [map.clientWidth, view.columns.length];
  const past = TICKS > 1 && width > 560 ? Math.max(TICKS * TICK + 24, 68) : 0;
  const wanted = longest(view.rows.map((row) => row.name ?? row.group)) * LETTER + 40;
  const name = clamp(140, wanted, Math.min(width * 0.5, width * 0.6 - past));
  const room = Math.floor((width - name - past - MARGIN) / count);
  const whole = view.columns.map(heading);
  const needed = longest(whole.flat()) * SMALL_LETTER + 8;
  const upright = room >= needed;
  const headings = upright ? whole : shortened(whole);
  const column = upright ? Math.min(room, Math.max(220, needed)) : clamp(NARROW_COLUMN, room, 120);
  const left = Math.floor(clamp(name + past, width - MARGIN - column * count, width * 0.35));
  const top = upright ? longest(headings) * 16 : clamp(40, longest(headings.flat()) * SMALL_LETTER, 240);
  return { width, past, left, column, top: Math.ceil(top) + 20, upright, headings };
}

/** A tick a run, for the worst that the check did in the cells shown. */
function timeline(check) {
  const pasts = view.columns.flatMap((cell) => check.results.get(cell)?.past.slice(-TICKS) ?? []);
  const ticks = data.runs.slice(-TICKS).map((time, run) => {
    const worst = pasts.reduce((least, past) => (past[run] !== " " && past[run] < least ? past[run] : least), "z");
    const name = data.verdicts[worst]?.name;
    return element("i", { class: name, title: `${time}: ${name ?? "not run"}` });
  });
  return element("span", { class: "ticks", "aria-hidden": true }, ticks);
}

function tile(check, row, column) {
  const result = check.results.get(view.columns[column]);
  const attributes = { role: "gridcell", "aria-colindex": column + 2, class: "tile absent", "aria-label": "no result" };
  if (row === cursor.row && column === cursor.column) attributes.id = "cursor";
  if (!result) return element("div", attributes);
  const { name, glyph, status } = result.verdict;
  const title = `${name}${result.isNew ? ", new" : ""}: ${check.name} on ${data.cells[result.cell]}`;
  const classes = ["tile", name, result.isNew && "new", !view.matches[result.position] && "aside"];
  return element(
    "div",
    { ...attributes, class: classes.filter(Boolean).join(" "), title, "aria-label": title, "data-result": result.position },
    glyph,
    status !== 0 && sizes.column >= 104 && element("small", {}, name),
  );
}

function line(row, columns) {
  const check = view.rows[row];
  const attributes = { role: "row", "aria-rowindex": row + 2, class: check.results ? "line" : "line case" };
  const text = check.name ?? check.group;
  const name = element("span", { class: "name", title: text }, element("bdi", {}, text));
  const label = element("div", { role: "rowheader", class: "label" }, name, check.results && sizes.past && timeline(check));
  const made = element("div", attributes, label, check.results && columns.map((column) => tile(check, row, column)));
  made.style.top = `${sizes.top + row * ROW}px`;
  return made;
}

function header(columns) {
  const runs = sizes.past && element("span", { class: "ticks" }, `${TICKS} runs`);
  const corner = element("div", { role: "columnheader", class: "label" }, element("span", { class: "name" }, "Check"), runs);
  const titles = columns.map((column) => {
    const cell = view.columns[column];
    const attributes = { role: "columnheader", class: "title", title: data.cells[cell], "aria-colindex": column + 2 };
    return element("div", attributes, sizes.headings[column].map((text) => element("span", {}, text)));
  });
  return element("div", { role: "row", class: `line head ${sizes.upright ? "upright" : "turned"}` }, corner, titles);
}

function inSight(offset, extent, step, count) {
  const first = clamp(0, Math.floor(offset / step) - SPARE, count);
  const last = Math.min(count, Math.ceil((offset + extent) / step) + SPARE);
  return Array.from({ length: last - first }, (_, n) => first + n);
}

const sheet = map.appendChild(element("div", { class: "sheet", role: "rowgroup" }));

function draw() {
  drawnAt = { top: map.scrollTop, left: map.scrollLeft, height: map.clientHeight };
  const columns = inSight(map.scrollLeft, map.clientWidth - sizes.left, sizes.column, view.columns.length);
  const rows = inSight(map.scrollTop, map.clientHeight - sizes.top, ROW, view.rows.length);
  map.style.setProperty("--skipped", `${(columns[0] ?? 0) * sizes.column}px`);
  sheet.replaceChildren(header(columns), ...rows.map((row) => line(row, columns)));
}

function layOut() {
  // A scroll bar must take its width before the rest is shared out.
  sheet.style.height = `${(sizes?.top ?? 0) + view.rows.length * ROW + MARGIN}px`;
  sizes = measure();
  for (const name of ["left", "past", "column", "top"]) map.style.setProperty(`--${name}`, `${sizes[name]}px`);
  sheet.style.width = `${sizes.left + view.columns.length * sizes.column}px`;
  sheet.style.height = `${sizes.top + view.rows.length * ROW + MARGIN}px`;
  draw();
}

function showView(selected) {
  view = selected;
  cursor = { row: 1, column: 0 };
  map.hidden = !view.count;
  map.setAttribute("aria-rowcount", view.rows.length + 1);
  map.setAttribute("aria-colcount", view.columns.length + 1);
  map.scrollTo(0, 0);
  layOut();
}

const underCursor = () => view.rows[cursor.row]?.results.get(view.columns[cursor.column]);

function putCursor(row, column) {
  cursor = { row, column };
  const [top, left] = [row * ROW, column * sizes.column];
  map.scrollTop = clamp(sizes.top + top + ROW + MARGIN - map.clientHeight, map.scrollTop, top - ROW);
  map.scrollLeft = clamp(sizes.left + left + sizes.column - map.clientWidth, map.scrollLeft, left);
  draw();
}

/** It steps over the names of cases. Each has a check below it. */
function moveCursor(down, right) {
  let row = clamp(1, cursor.row + down, view.rows.length - 1);
  if (!view.rows[row].results) row += Math.sign(down);
  putCursor(row, clamp(0, cursor.column + right, view.columns.length - 1));
}

function pointAt(result) {
  const [row, column] = [view.rows.indexOf(checks[result.check]), view.columns.indexOf(result.cell)];
  if (row >= 0 && column >= 0) putCursor(row, column);
}

map.addEventListener("scroll", () => {
  const [down, right] = [(map.scrollTop - drawnAt.top) / ROW, (map.scrollLeft - drawnAt.left) / sizes.column];
  if (Math.max(Math.abs(down), Math.abs(right)) > SPARE / 2) draw();
});
new ResizeObserver(() => {
  if (map.clientWidth !== sizes.width || map.clientHeight !== drawnAt.height) requestAnimationFrame(layOut);
}).observe(map);
