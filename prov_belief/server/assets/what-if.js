// Sends the reader's edits to /what-if, lists the results that change, and updates the page to match.
const MAX_LISTED_CHANGES = 50, INPUT_DELAY_MS = 300;
const NOUNS = {
  quantities: ["result", "results"], claims: ["belief", "beliefs"],
  integrities: ["integrity", "integrities"], entities: ["credibility", "credibilities"],
};
const [panel, editList, status, changeList, reset] = ["", "-edits", "-status", "-changes", "-reset"].map(
  (suffix) => document.getElementById(`scenario${suffix}`));
const [form, main] = [document.getElementById("what-if-form"), document.querySelector("main")];
// By "node property", or by node for a dropped report.
const edits = new Map();
let [changeByClaim, timer, version, lastRequest] = [new Map(), null, 0, null];
document.body.append(panel);

const getRatingKey = ({ rated, property }) => `${rated} ${property}`;
const formatProperty = (name) => name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
const formatBefore = (change) => ("text_before" in change ? change.text_before ?? "none" : formatProbability(change.before));
const formatChange = ({ after, error, text_after: text }) => text !== undefined ? text ?? "none"
  : formatProbability(after) + (error ? ` ±${error.toFixed(4)}` : "");

// `original` is the value in the data, if the page has shown it.
function setRating(node, name, property, value, original) {
  // Stating the default accuracy also removes the assumption that unrated sources err together.
  const caveat = node.endsWith("#Source") && property === "accuracy" ? ", and independent" : "";
  const label = `${name}: ${formatProperty(property)} ${value}${caveat}`;
  edits.set(`${node} ${property}`, { parameter: ["set", `${node} ${property} ${value}`], label, value, original });
}

function dropReport(node, name) {
  edits.set(node, { parameter: ["drop", node], label: `Without ${name}` });
}

function showComparison(comparison) {
  const results = [...comparison.quantities, ...comparison.claims];
  const kind = Object.keys(NOUNS).find((name) => comparison[name].length);
  // A quantity's estimate stands for the beliefs in its reported values.
  const quantityLabels = new Set(comparison.quantities.map(({ node }) => comparison.labels[node]));
  const isValue = ({ node }) => quantityLabels.has(comparison.labels[node].replace(/ = [^=]*$/, ""));
  const changes = results.length ? [...comparison.quantities, ...comparison.claims.filter((change) => !isValue(change))] : comparison[kind] ?? [];
  const rows = changes.slice(0, MAX_LISTED_CHANGES).map((change) => createElement("tr", {},
    createElement("th", { scope: "row" }, comparison.labels[change.node]),
    createElement("td", { className: "number" }, `${formatBefore(change)} → `, createElement("b", {}, formatChange(change)))));
  const summary = !kind ? "Nothing moves." : changes[1]
    ? `${formatCount(changes.length)} ${NOUNS[kind][1]} move, the largest change first.` : `1 ${NOUNS[kind][0]} moves.`;
  const notes = comparison.notes.slice(-1).map(({ message }) => message);
  status.textContent = [summary, "The page shows these edits. Nothing is saved.", ...notes].join(" ");
  changeList.replaceChildren(createElement("table", {}, createElement("tbody", {}, ...rows)));
  changeByClaim = new Map(results.map((change) => [change.node, change]));
}

function createEditItem([key, { label }]) {
  const button = createElement("button", { className: "close", ariaLabel: `Undo: ${label}` }, "×");
  button.addEventListener("click", () => {
    edits.delete(key);
    applyEdits();
    reset.focus();
  });
  return createElement("li", {}, label, button);
}

// The server kills the worker of an aborted request, with its cached graph. So requests queue instead.
async function requestResults(requestVersion, previousRequest) {
  await previousRequest;
  const isCurrent = () => requestVersion === version;
  try {
    if (!isCurrent()) return;
    if (edits.size) {
      const comparison = await (await fetchFromServer("what-if", [...scenarioParameters, ["format", "summary"]])).json();
      if (!isCurrent()) return;
      showComparison(comparison);
    }
    const results = await fetchPage(scenarioParameters);
    if (!isCurrent()) return;
    replaceResults(results, (report) => edits.has(report));
    [main.ariaBusy, panel.hidden] = [null, !edits.size];
  } catch (error) {
    if (!isCurrent()) return;
    Object.assign(status, { textContent: error.message, className: "status failed" });
    panel.hidden = false;
  }
}

// The results stay dimmed until they match the edits, and so also after an error.
function invalidateResults() {
  clearTimeout(timer);
  version += 1;
  main.ariaBusy = "true";
}

function applyEdits() {
  invalidateResults();
  scenarioParameters = [...edits.values()].map(({ parameter }) => parameter);
  panel.hidden = !edits.size;
  editList.replaceChildren(...[...edits].map(createEditItem));
  Object.assign(status, { textContent: "Computing…", className: "status" });
  changeList.replaceChildren();
  changeByClaim = new Map();
  lastRequest = requestResults(version, lastRequest);
}

registerEnhancer("[data-belief]", (element) => {
  const change = changeByClaim.get(element.dataset.belief);
  if (change) element.prepend(createElement("span", { className: "before" }, `${formatBefore(change)} → `));
});
registerEnhancer("[data-rated]", (element) => {
  const { rated, name, property } = element.dataset;
  const key = getRatingKey(element.dataset);
  const shownValue = edits.get(key)?.value ?? element.textContent.replace(/^[<>]/, "");
  const original = edits.has(key) ? edits.get(key).original : shownValue;
  const input = createElement("input", {
    type: "number", min: 0, max: 1, step: "any", value: shownValue,
    ariaLabel: `${formatProperty(property)} of ${name}`, className: edits.has(key) ? "edited" : "",
  });
  element.replaceChildren(input);
  input.addEventListener("input", () => {
    if (!input.value || !input.validity.valid) return;
    if (input.valueAsNumber === Number(original)) edits.delete(key);
    else setRating(rated, name, property, input.value, original);
    input.classList.toggle("edited", edits.has(key));
    invalidateResults();
    timer = setTimeout(applyEdits, INPUT_DELAY_MS);
  });
  input.addEventListener("blur", () => {
    if (!isReplacing) input.value = edits.get(key)?.value ?? original ?? shownValue;
  });
});
registerEnhancer("[data-report]", (cell) => {
  const [name, input] = [cell.textContent, createElement("input", { type: "checkbox", checked: !edits.has(cell.title) })];
  cell.replaceChildren(createElement("label", {}, input, name));
  input.addEventListener("change", () => {
    if (input.checked) edits.delete(cell.title);
    else dropReport(cell.title, name);
    applyEdits();
  });
});

const { node: nodeInput, change: changeSelect, value: valueInput } = form.elements;
// The page's labels may be shortened, so a suggested one is sent as its IRI.
const irisByName = new Map();
nodeInput.addEventListener("focus", () => {
  irisByName.clear();
  for (const { dataset } of queryAll("[data-rated]")) irisByName.set(dataset.name, dataset.rated);
  for (const title of queryAll(".node.agent > title")) {
    const [name, line] = title.textContent.split("\n");
    if (line.startsWith("IRI: ")) irisByName.set(name, line.slice("IRI: ".length));
  }
  nodeInput.list.replaceChildren(...[...irisByName.keys()].sort(collator.compare).map((value) => createElement("option", { value })));
});
changeSelect.addEventListener("change", () => (valueInput.hidden = valueInput.disabled = !changeSelect.value));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  const name = nodeInput.value.trim();
  const node = irisByName.get(name) ?? name;
  if (changeSelect.value) setRating(node, name, changeSelect.value, valueInput.value);
  else dropReport(node, name);
  applyEdits();
});
reset.addEventListener("click", () => {
  edits.clear();
  applyEdits();
});
