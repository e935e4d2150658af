// Whatever the server answers goes into the page as text, never as markup.
const MAX_ROWS = 1000, MAX_CHARACTERS = 200000, EXCERPT_RADIUS = 60;
const XSD = "http://www.w3.org/2001/XMLSchema#";
const [form, stop, status, answer] = ["form", "stop", "status", "answer"].map(
  (name) => document.getElementById(`query-${name}`));
const editor = form.elements.query;
const prefixes = Object.entries(JSON.parse(form.closest("section").dataset.json))
  .sort(([, a], [, b]) => b.length - a.length);
let running = null;

// The result is valid in a query, so that it can be pasted into the next one.
function abbreviateIri(iri) {
  const isLocalName = (name) => /^(?![-.])([\p{L}\p{N}_:.-]|%[0-9A-F]{2})*(?<!\.)$/iu.test(name.replaceAll(",", ""));
  const match = prefixes.find(([, namespace]) => iri.startsWith(namespace) && isLocalName(iri.slice(namespace.length)));
  return match ? `${match[0]}:${iri.slice(match[1].length).replaceAll(",", "\\,")}` : `<${iri}>`;
}

const hasType = (term, names) => names.some((name) => term?.datatype === XSD + name);
const isFractional = (term) => hasType(term, ["decimal", "double", "float"]) && Number.isFinite(Number(term.value));

// Rounds to four decimals, or to four significant digits if that is finer. Nothing rounds to 1.
function roundNumber(text) {
  const number = Number(text);
  if (Math.abs(number) >= 1e11) return text;
  if (number > 0.9999 && number < 1) return formatProbability(number);
  return String(Number(Math.abs(number) < 0.01 ? number.toPrecision(4) : number.toFixed(4)));
}

function formatTerm(term) {
  if (term.type === "uri") return abbreviateIri(term.value);
  if (term.type === "bnode") return `_:${term.value}`;
  if (term.type !== "triple") return isFractional(term) ? roundNumber(term.value) : term.value;
  const { subject, predicate, object } = term.value;
  return `<<( ${[subject, predicate, object].map(formatTerm).join(" ")} )>>`;
}

function createTable({ head: { vars }, results: { bindings } }) {
  const shown = bindings.slice(0, MAX_ROWS);
  const isNumber = (term) => !term || isFractional(term) || hasType(term, ["integer"]);
  const classes = vars.map((name) => (shown.every((binding) => isNumber(binding[name])) ? "number" : ""));
  const createCell = (term, column) => createElement(
    "td", { className: classes[column], title: typeof term?.value === "string" ? term.value : "" }, term ? formatTerm(term) : "");
  const header = createElement("tr", {}, ...vars.map((name, column) => createElement("th", { className: classes[column] }, name)));
  const rows = shown.map((binding) => createElement("tr", {}, ...vars.map((name) => binding[name]).map(createCell)));
  const count = `${formatCount(bindings.length)} ${bindings.length === 1 ? "row" : "rows"}`;
  const truncationNote = rows.length < bindings.length ? `; the first ${formatCount(MAX_ROWS)} are shown` : "";
  return [count + truncationNote, createElement("table", {}, createElement("thead", {}, header), createElement("tbody", {}, ...rows))];
}

async function sendQuery(query, signal) {
  const response = await fetchFromServer("sparql", [], {
    method: "POST", signal, body: query,
    headers: { "Content-Type": "application/sparql-query", Accept: "application/sparql-results+json, text/turtle" },
  });
  const text = await response.text();
  if (response.headers.get("Content-Type").startsWith("text/turtle")) {
    const summary = text.length > MAX_CHARACTERS ? "Triples; only the start is shown" : "Triples";
    return [text ? summary : "No triples", createElement("pre", {}, text.slice(0, MAX_CHARACTERS))];
  }
  const results = JSON.parse(text);
  return "boolean" in results ? [results.boolean ? "Yes" : "No"] : createTable(results);
}

// Moves the cursor to the position in `message`, whose columns count code points, and returns that line.
function locateError(message, query) {
  const match = /^The query is not valid SPARQL, .*?line (\d+), column (\d+)/.exec(message);
  if (!match || query !== editor.value) return [];
  const lines = query.split("\n");
  const line = lines[match[1] - 1] ?? "";
  const before = [...line].slice(0, match[2] - 1).join("");
  const offset = [...lines.slice(0, match[1] - 1), before].join("\n").length;
  editor.setSelectionRange(offset, offset);
  editor.focus();
  const [, token, after] = /^(\S*)(.*)/s.exec(line.slice(before.length, before.length + EXCERPT_RADIUS));
  return [createElement("pre", {}, before.slice(-EXCERPT_RADIUS), createElement("mark", {}, token || " "), after)];
}

function showResult(failed, summary, ...content) {
  status.textContent = summary;
  status.classList.toggle("failed", failed);
  editor.setAttribute("aria-invalid", failed);
  answer.replaceChildren(...content);
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  running?.abort();
  const [controller, query] = [running = new AbortController(), editor.value];
  stop.hidden = false;
  showResult(false, "Running…");
  const state = await sendQuery(query, controller.signal).then(
    (result) => [false, ...result],
    (error) => (controller.signal.aborted ? [false, "Stopped"] : [true, error.message, ...locateError(error.message, query)]));
  if (running !== controller) return;
  stop.hidden = true;
  showResult(...state);
});
stop.addEventListener("click", () => running.abort());
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
editor.value = readSetting("query") || editor.value;
editor.addEventListener("input", () => writeSetting("query", editor.value));
