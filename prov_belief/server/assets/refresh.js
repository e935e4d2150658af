// Replaces the page's results with newly rendered ones, and keeps the reader's position in them.
const RESULT_SECTIONS = "#decisions, #claims, #integrity, #lineage, #sources, #entities";
// Their rows keep their order, so that no control moves from under the pointer.
const STABLE_TABLES = "table.claims, table.reports, #sources table";
let isReplacing = false;

const listSubjects = (root) => queryAll(".subject:not(.failed)", root);
const getRowKey = (row) => row.cells[0].title;

// Requests the page under the edits in `parameters`, with the same scope and explanations.
async function fetchPage(parameters) {
  const scope = [...new URLSearchParams(location.search)].filter(([name]) => name === "claim");
  const subjects = listSubjects(document);
  const explained = subjects.map(({ dataset }) => ["explain", dataset.iri]);
  const response = await fetchFromServer("what-if", [...parameters, ...scope, ...explained, ["format", "html"]]);
  return { subjects, page: new DOMParser().parseFromString(await response.text(), "text/html") };
}

function copyRowOrder(table, newTable, isDropped) {
  const oldRows = rowsByListing.get(table.closest(".listing")) ?? [...table.tBodies[0].rows];
  const ranks = new Map(oldRows.map((row, index) => [getRowKey(row), index]));
  const rows = [...newTable.tBodies[0].rows];
  // A dropped report keeps its row, with the box that restores it.
  const keys = new Set(rows.map(getRowKey));
  for (const row of table.matches(".reports") ? oldRows : []) {
    if (keys.has(getRowKey(row)) || !isDropped(getRowKey(row))) continue;
    queryAll(".says ~ td", row).forEach((cell) => cell.remove());
    Object.assign(row.insertCell(), { colSpan: 2, className: "wide" });
    rows.push(row);
  }
  const getRank = (row) => ranks.get(getRowKey(row)) ?? -1;
  newTable.tBodies[0].replaceChildren(...rows.sort((a, b) => getRank(a) - getRank(b)));
}

function replaceContent(element, replacement, isDropped) {
  const [table, newTable] = [element, replacement].map((root) => root.querySelector(STABLE_TABLES));
  if (table && newTable) copyRowOrder(table, newTable, isDropped);
  const getTitle = (details) => details.firstElementChild.textContent;
  const openTitles = new Set(queryAll("details[open]", element).map(getTitle));
  queryAll("details", replacement).forEach((details) => (details.open = openTitles.has(getTitle(details))));
  const [filter, newFilter] = [element, replacement].map((root) => root.querySelector(".filter"));
  if (filter && newFilter) newFilter.value = filter.value;
  const newListings = queryAll(".listing", replacement);
  queryAll(".listing", element).forEach((listing, index) => {
    Object.assign(newListings[index]?.dataset ?? {}, { limit: listing.dataset.limit ?? "" });
    rowsByListing.delete(listing);
  });
  element.replaceChildren(...replacement.childNodes);
}

// Returns a selector for the counterpart of the focused `control` in the new content.
function buildControlSelector(control) {
  const { rated, property } = control.closest("[data-rated]")?.dataset ?? {};
  if (rated) return `[data-rated="${CSS.escape(rated)}"][data-property="${property}"] input`;
  const cell = control.closest("th[title]");
  if (cell) return `th[title="${CSS.escape(cell.title)}"] :is(input, a)`;
  return control.matches(".filter") ? ".filter" : "summary, h2";
}

// `isDropped` takes the IRI of a report.
function replaceResults({ subjects, page }, isDropped) {
  const focused = document.activeElement;
  const [container, top] = [focused.closest(`.subject, ${RESULT_SECTIONS}`), focused.getBoundingClientRect().top];
  const selector = container && buildControlSelector(focused);
  const subjectByIri = new Map(listSubjects(page).map((subject) => [subject.dataset.iri, subject]));
  isReplacing = true;
  for (const element of [...queryAll(RESULT_SECTIONS), ...subjects]) {
    const replacement = element.matches(".subject") ? subjectByIri.get(element.dataset.iri) : page.getElementById(element.id);
    if (replacement) replaceContent(element, replacement, isDropped);
    element.hidden = !replacement;
  }
  document.querySelector(".origin > time:last-of-type").replaceWith(page.querySelector(".origin > time:last-of-type"));
  enhanceContent(document);
  let control = container?.querySelector(selector);
  // The same input keeps its caret, and text that is not yet a number.
  if (control?.type === "number") control.replaceWith((control = focused));
  control?.focus({ preventScroll: true });
  isReplacing = false;
  if (control || focused.closest("main")) scrollBy(0, (control ?? focused).getBoundingClientRect().top - top);
}
