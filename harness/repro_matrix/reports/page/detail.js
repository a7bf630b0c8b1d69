// The panel for one result.

const MAX_CELLS = 40;
const panel = document.getElementById("detail");

const section = (title, ...content) => element("section", {}, element("h2", {}, title), ...content);
const quiet = (text) => element("span", { class: "quiet" }, text);
const block = (text, name) => element("pre", { class: name, tabindex: 0 }, text);

function table(rows) {
  const line = ([name, ...rest]) =>
    element("tr", {}, element("th", { scope: "row" }, name), rest.map((entry) => element("td", {}, entry)));
  return element("table", {}, rows.map(line));
}

/** The same check in the cells nearest to this one. */
function neighbours(result) {
  const all = [...checks[result.check].results.values()];
  const first = clamp(0, all.indexOf(result) - MAX_CELLS / 2, all.length - MAX_CELLS);
  return all.slice(first, first + MAX_CELLS);
}

function cellLink(other, result) {
  return element("a", { href: `#r${other.position}`, "aria-current": other === result }, data.cells[other.cell]);
}

function copyable(text, name) {
  const shown = block(text.split(/(\s+)/).map((word) => (word.trim() ? element("span", {}, word) : word)), name);
  const button = element("button", { type: "button" }, "Copy");
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(shown);
    // There is no clipboard over plain HTTP, and the text then stays selected.
    const copied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    button.textContent = copied ? "Copied" : "Selected";
  });
  return element("div", { class: "copyable" }, shown, button);
}

function top(result) {
  const { kind, before, since } = result.change;
  const { rate, reused } = result.outcome;
  const check = checks[result.check];
  const notes = [
    rate,
    kind === "known" ? since && `since ${since}` : before ? `previously ${before}` : result.isNew && kind && "new",
    reused ? "an earlier run's result" : `${(result.milliseconds / 1000).toFixed(2)} s`,
  ];
  const close = element("button", { type: "button", id: "close" }, "Close");
  return element(
    "header",
    {},
    element("p", { class: "verdict" }, mark(result.verdict), element("b", {}, result.verdict.name),
      quiet(notes.filter(Boolean).join(" · ")), close),
    element("h1", {}, check.name),
    element("p", {}, check.group, quiet(" on "), data.cells[result.cell]),
  );
}

function lockDifference(result) {
  const { kind, cause } = result.change;
  const moved = kind === "recovered" ? [] : result.change.moved;
  const [culprit, evidence] = cause ?? [];
  const recent = data.locks[data.moves[result.cell]] ?? [];
  const rows = (moves) => table(moves.map(([name, before, after]) => [name, [quiet(`${before ?? "none"} → `), after ?? "none"]]));
  const repeats = JSON.stringify(moved) === JSON.stringify(recent);
  return [
    cause && section("Bisect", element("p", {}, element("b", {}, culprit || "No cause was found"), `: ${evidence}`)),
    moved.length && section("Lock difference, since it was last as expected", rows(moved)),
    recent.length && !repeats && section("Lock difference, since the last run", rows(recent)),
  ];
}

function recorded(result) {
  return result.values.map(({ name, within, drift }) => {
    const rows = neighbours(result).flatMap((other) => {
      const value = other.values.find((candidate) => candidate.name === name);
      return value ? [[cellLink(other, result), value.text]] : [];
    });
    const title = element("p", {}, element("b", {}, name), within && quiet(` within ${within}`));
    return element("div", { class: "value" }, title, drift && element("p", {}, `Drifted: ${drift}`), table(rows));
  });
}

function pastRuns(result) {
  const marks = (other) => [...other.past].map((digit, run) => {
    const verdict = data.verdicts[digit];
    const title = `${data.runs[run]}: ${verdict?.name ?? "not run"}`;
    return verdict ? mark(verdict, title) : element("span", { class: "mark absent", title });
  });
  const lines = neighbours(result).map((other) =>
    element("li", {}, cellLink(other, result), element("span", { class: "marks" }, marks(other))));
  const span = quiet(`${data.runs[0]} to ${data.runs.at(-1)}`);
  return section("Timeline", element("ul", { id: "timeline" }, lines), element("p", { class: "span" }, span));
}

function showDetail(result) {
  const { reason, failure } = result.outcome;
  const values = recorded(result);
  const parts = [
    top(result),
    (reason || failure) && section(failure ? "Failure" : "Why",
      reason && element("p", { class: "reason" }, reason), failure && block(failure, "failure")),
    ...lockDifference(result),
    result.rerun && section("Rerun", copyable(result.rerun, "rerun")),
    (result.log || result.output) && section("Log",
      result.output && block(result.output, "output"), element("p", { class: "path" }, result.log)),
    values.length && section("Recorded values", values),
    data.runs.length > 1 && pastRuns(result),
    section("Environment", table(result.environment)),
  ];
  panel.replaceChildren(...parts.filter(Boolean));
  panel.hidden = false;
  const output = panel.querySelector(".output");
  output?.scrollTo(0, output.scrollHeight);
}
