// The results, as page_data.py packs them, and the filters over them. The scripts are joined into one module.

const data = JSON.parse(document.getElementById("data").textContent);

/** A view of one packed row. Its details are looked up only when they are shown. */
class Result {
  constructor(row, position) {
    this.row = row;
    this.position = position;
    [this.check, this.cell, this.rank, this.milliseconds] = row;
  }
  #shared(n) { return data.shared[this.row[4 + n]]; }
  get verdict() { return data.verdicts[this.rank]; }
  get outcome() {
    const [reason, failure, rate, reused] = this.#shared(0);
    return { reason, failure, rate, reused };
  }
  get output() { return this.#shared(1); }
  get environment() { return this.#shared(2); }
  /** A digit a run, which is its verdict's rank, or a space. */
  get past() { return this.#shared(3).padStart(data.runs.length); }
  get change() {
    const [kind, before, since, lock, cause] = this.#shared(4) ?? [];
    return { kind, before, since, moved: data.locks[lock] ?? [], cause };
  }
  get values() { return this.#shared(5).map(([name, text, within, drift]) => ({ name, text, within, drift })); }
  get log() { return this.#shared(6) + this.#shared(7); }
  get rerun() { return this.#shared(8) + this.#shared(9); }
  get isNew() {
    const changed = ["new", "recovered"].includes(this.change.kind) || this.values.some((v) => v.drift);
    return data.compared && changed;
  }
}

const results = data.results.map((row, position) => new Result(row, position));
const checks = data.checks.map(([group, name]) => ({ group, name, results: new Map(), urgency: Infinity }));
for (const result of results) {
  const check = checks[result.check];
  check.results.set(result.cell, result);
  const urgency = result.verdict.status ? result.rank + (result.isNew ? 0 : 10) : 20;
  check.urgency = Math.min(check.urgency, urgency);
}

/** Each case's checks. New failures come first, then known ones. */
const cases = new Map();
for (const check of [...checks].sort((a, b) => a.urgency - b.urgency)) {
  if (!cases.has(check.group)) cases.set(check.group, []);
  cases.get(check.group).push(check);
}

/** Whether a result holds a word. Each distinct text is searched once, however many results share it. */
function holding(word) {
  const searched = (table, join) => {
    const found = [];
    return (n) => (found[n] ??= join(table[n]).toLowerCase().includes(word));
  };
  const inCheck = searched(data.checks, (names) => names.join(" "));
  const inCell = searched(data.cells, (name) => name);
  const inOutcome = searched(data.shared, ([reason, failure]) => `${reason} ${failure}`);
  return (result) => inCheck(result.check) || inCell(result.cell) || inOutcome(result.row[4]);
}

const MAX_CONTEXT_CELLS = 12;

/** The rows and columns to show. A row is a check, or the name of a case. */
function select({ text, cell, only, verdicts }) {
  const tests = text.toLowerCase().split(/\s+/).filter(Boolean).map(holding);
  const inScope = data.cells.map((name) => !cell || name === cell || name.startsWith(`${cell}/`));
  tests.push((result) => inScope[result.cell]);
  if (verdicts.length) tests.push((result) => verdicts.includes(result.verdict.name));
  if (only === "surprises") tests.push((result) => result.verdict.status !== 0);
  if (only === "new") tests.push((result) => result.isNew);

  const matches = results.map((result) => tests.every((test) => test(result)));
  const matching = results.filter((result) => matches[result.position]);
  const usedChecks = new Set(matching.map((result) => checks[result.check]));
  const usedCells = new Set(matching.map((result) => result.cell));
  const rows = [...cases].flatMap(([group, members]) => {
    const shown = members.filter((check) => usedChecks.has(check));
    return shown.length ? [{ group }, ...shown] : [];
  });
  // Where a check passes says as much as where it fails, so a few cells stay even with no match.
  const scope = [...data.cells.keys()].filter((n) => inScope[n]);
  const columns = scope.length > MAX_CONTEXT_CELLS ? scope.filter((n) => usedCells.has(n)) : scope;
  return { rows, columns, matches, count: matching.length };
}

/** The only way that text gets into the page, and it never parses any. */
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) made.setAttribute(name, value);
  }
  made.append(...children.flat().filter(Boolean));
  return made;
}

function mark(verdict, title = verdict.name) {
  return element("span", { class: `mark ${verdict.name}`, role: "img", "aria-label": title, title }, verdict.glyph);
}
