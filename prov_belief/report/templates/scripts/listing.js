// Filtering, sorting and paging of tables. Only the visible rows are in the DOM.
const MIN_PRINTED_ROWS = 120;
const collator = new Intl.Collator("en", { numeric: true, sensitivity: "base" });
const rowsByListing = new Map();

const normalizeText = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
// A word is a run of letters or of digits. The outer spaces let `includes` match whole words.
const joinWords = (text) => ` ${(text.match(/\p{L}+|\p{N}+/gu) ?? []).join(" ")} `;

function decodeLocalName(iri) {
  const name = iri.split(/[/#:]/).at(-1);
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}

function getSearchKeys(row) {
  if (!row.searchKeys) {
    const { textContent: label, title: iri } = row.cells[0];
    const cells = [...row.cells].filter((cell) => !cell.matches(".number"));
    const localName = decodeLocalName(iri);
    // A numbered claim keeps the name "Question 2" when a table gives it a label.
    const alias = `${"answers" in row.dataset ? "question" : "claim"} ${localName}`;
    const texts = [...cells.map((cell) => cell.textContent), row.dataset.answers, iri, /^\d+$/.test(localName) ? alias : ""];
    row.searchKeys = {
      names: [label, iri, localName, alias].map((name) => joinWords(normalizeText(name))),
      text: normalizeText(texts.join(" ")),
    };
  }
  return row.searchKeys;
}

// Returns the rows that contain every word of `query`: an exact name first, then labels that
// contain it as whole words, then as the start of a word, then the rest.
function filterRows(rows, query, shouldRank) {
  const words = normalizeText(query).split(/\s+/).filter((word) => word && word !== "=");
  if (!words.length) return rows;
  const phrase = joinWords(normalizeText(query));
  const ranked = [[], [], [], []];
  for (const row of rows) {
    const { names, text } = getSearchKeys(row);
    const isExact = phrase.trim() && names.includes(phrase);
    if (!isExact && !words.every((word) => text.includes(word))) continue;
    const rank = [isExact, names[0].includes(phrase), names[0].includes(phrase.trimEnd()), true].findIndex(Boolean);
    ranked[shouldRank ? rank : 0].push(row);
  }
  return ranked.flat();
}

// A cell sorts by its data-value, else by its text. Cells with an empty value go last.
function sortRows(rows, column, direction) {
  const keyed = rows.map((row) => {
    const { dataset, textContent } = row.cells[column];
    return { row, key: dataset.value === undefined ? textContent : parseFloat(dataset.value) };
  });
  const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
  const withValue = keyed.filter(({ key }) => !Number.isNaN(key));
  withValue.sort((a, b) => direction * compare(a.key, b.key));
  return [...withValue, ...keyed.filter(({ key }) => Number.isNaN(key))].map(({ row }) => row);
}

function getLikelihoodTerm(row) {
  const cell = row.querySelector(".word");
  return cell.dataset.term ?? cell.textContent;
}

registerEnhancer(".listing:has(.more)", (listing) => {
  const body = listing.querySelector("tbody");
  const filter = listing.querySelector(".filter");
  const status = listing.querySelector("[role=status]");
  const more = listing.querySelector("button.more");
  const headers = queryAll("thead th", listing);
  const pageSize = Number(listing.dataset.step);
  const original = [...body.rows];
  let [rows, limit, term, shouldRank] = [original, Number(listing.dataset.limit) || pageSize, null, true];
  rowsByListing.set(listing, original);

  function renderRows(maxRows = limit) {
    let matching = filterRows(rows, filter?.value ?? "", shouldRank);
    if (term) matching = matching.filter((row) => getLikelihoodTerm(row) === term);
    const shown = matching.slice(0, maxRows);
    listing.dataset.limit = limit;
    shown.forEach((row) => (row.hidden = false));
    body.replaceChildren(...shown);
    enhanceContent(body);
    more.hidden = shown.length === matching.length;
    const among = matching.length < rows.length ? ` that match, among ${formatCount(rows.length)}` : "";
    const counts = `Showing ${formatCount(shown.length)} of ${formatCount(matching.length)}${among}.`;
    status.textContent = shown.length === rows.length ? "" : shown.length ? counts : "Nothing matches.";
  }

  for (const header of headers.filter((cell) => cell.dataset.sort)) {
    const button = createElement("button", {}, header.textContent);
    header.replaceChildren(button);
    button.addEventListener("click", () => {
      const reverse = { ascending: "descending", descending: "ascending" };
      const order = reverse[header.getAttribute("aria-sort")] ?? header.dataset.sort;
      headers.forEach((cell) => cell.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", order);
      [rows, shouldRank] = [sortRows(original, header.cellIndex, order === "ascending" ? 1 : -1), false];
      renderRows();
    });
  }
  filter?.addEventListener("input", () => {
    [limit, shouldRank] = [pageSize, true];
    renderRows();
  });
  filter?.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    body.querySelector("a")?.click();
  });
  const columns = queryAll(".histogram button", listing);
  for (const column of columns) {
    column.addEventListener("click", () => {
      term = term === column.dataset.word ? null : column.dataset.word;
      columns.forEach((other) => other.setAttribute("aria-pressed", other.dataset.word === term));
      limit = pageSize;
      renderRows();
    });
  }
  more.addEventListener("click", () => {
    const firstNewIndex = limit;
    limit *= 4;
    renderRows();
    // Keep the keyboard focus in the listing when the button disappears.
    if (more.hidden) Object.assign(body.rows[firstNewIndex], { tabIndex: -1 }).focus({ preventScroll: true });
  });
  addEventListener("beforeprint", () => renderRows(Math.max(limit, MIN_PRINTED_ROWS)));
  addEventListener("afterprint", () => renderRows());
  renderRows();
});
