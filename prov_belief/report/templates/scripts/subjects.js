// The section of any claim: already on the page, packed in it, or requested from the server.
const subjectList = document.getElementById("subjects");
let outlines = null;
// The query parameters of the reader's what-if edits, which every later explanation follows.
let scenarioParameters = [];

async function unpackOutlines() {
  const packed = document.getElementById("explanations").dataset.outlines;
  if (!packed) return {};
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

// Both sources are HTML that the templates have escaped.
async function loadSubjectHtml(iri) {
  const parameters = [["claim", iri], ["format", "html"], ...scenarioParameters];
  if (isServed) return (await fetchFromServer("explain", parameters)).text();
  const htmlByIri = await (outlines ??= unpackOutlines());
  if (!Object.hasOwn(htmlByIri, iri)) throw new Error("This page has no claim with that name.");
  return htmlByIri[iri];
}

// Returns the IRI and the label of the row that `name` names exactly.
function resolveName(name) {
  const cells = [...rowsByListing].filter(([listing]) => "selectable" in listing.dataset)
    .flatMap(([, rows]) => rows.map((row) => row.cells[0]));
  const phrase = joinWords(normalizeText(name));
  const cell = cells.find(({ title }) => title === name)
    ?? cells.find(({ textContent }) => textContent === name)
    ?? cells.find(({ parentNode }) => getSearchKeys(parentNode).names.includes(phrase));
  return cell ? [cell.title, cell.textContent] : [name, name];
}

async function showSubject(name) {
  const [iri, label] = resolveName(name);
  queryAll(".subject.failed").forEach((subject) => subject.remove());
  const existing = queryAll(".subject").find(
    (subject) => subject.dataset.iri === iri || subject.querySelector("h3").textContent === iri);
  if (existing) return revealSection(existing);
  const message = createElement("p", { className: "lead", role: "status" }, "Loading…");
  const summary = createElement("summary", {}, createElement("h3", {}, label));
  const subject = createElement("details", { className: "subject" }, summary, message);
  subject.dataset.iri = iri;
  subjectList.prepend(subject);
  revealSection(subject);
  try {
    const html = await loadSubjectHtml(iri);
    const hasFocus = subject.contains(document.activeElement);
    subject.innerHTML = html;
    enhanceContent(subject);
    if (hasFocus) revealSection(subject);
  } catch (error) {
    subject.classList.add("failed");
    message.textContent = error.message;
  }
}

if (subjectList) {
  registerEnhancer("[data-selectable] tbody th", (cell) => {
    const link = createElement("a", { href: `#${new URLSearchParams({ claim: cell.title })}` }, cell.textContent);
    cell.replaceChildren(link);
    cell.parentNode.addEventListener("click", ({ target }) => {
      if (target !== link && getSelection().isCollapsed) link.click();
    });
  });
}

const extraSubjects = queryAll(".subject[data-extra]");
const listAllButton = document.getElementById("list-all");
extraSubjects.forEach((subject) => (subject.hidden = true));

function listAllSubjects() {
  extraSubjects.forEach((subject) => (subject.hidden = false));
  listAllButton?.remove();
}

listAllButton?.addEventListener("click", () => {
  listAllSubjects();
  extraSubjects[0].querySelector("summary").focus();
});
for (const button of queryAll("button[data-open]")) {
  const open = button.dataset.open === "true";
  button.addEventListener("click", () => {
    if (open) listAllSubjects();
    queryAll(".subject").forEach((subject) => (subject.open = open));
  });
}
