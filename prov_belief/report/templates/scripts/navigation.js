// Links within the page, the navigation bar, the theme and printing.
function revealSection(target) {
  if (!target?.matches("section, .subject")) return;
  if (target.matches(".subject")) Object.assign(target, { hidden: false, open: true });
  enhanceContent(target);
  target.scrollIntoView();
  const heading = target.querySelector("summary, h2");
  if (heading.matches("h2")) heading.tabIndex = -1;
  heading.focus({ preventScroll: true });
}

// `fragment` is an element's id, or claim=NAME.
function followFragment(fragment) {
  const name = new URLSearchParams(fragment).get("claim");
  if (name && subjectList) showSubject(name);
  else revealSection(document.getElementById(fragment));
}

function markCurrentSection() {
  const links = queryAll("nav a");
  const getTop = (link) => document.getElementById(link.hash.slice(1)).getBoundingClientRect().top;
  const current = links.findLast((link) => getTop(link) < 120) ?? links[0];
  if (!current || current.ariaCurrent) return;
  links.forEach((link) => (link.ariaCurrent = link === current ? "location" : null));
  const nav = current.parentNode;
  nav.scrollLeft = current.offsetLeft - (nav.clientWidth - current.offsetWidth) / 2;
}

function setUpTheme() {
  const button = document.getElementById("theme");
  const systemQuery = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  const isDark = () => (dataset.theme ? dataset.theme === "dark" : systemQuery.matches);
  const updateButton = () => button.setAttribute("aria-pressed", isDark());
  dataset.theme = readSetting("theme") ?? "";
  updateButton();
  systemQuery.addEventListener("change", updateButton);
  button.addEventListener("click", () => {
    dataset.theme = isDark() ? "light" : "dark";
    writeSetting("theme", dataset.theme);
    updateButton();
  });
}

function startPage() {
  document.documentElement.classList.add("scripted");
  setUpTheme();
  enhanceContent(document);
  document.addEventListener("toggle", ({ target }) => enhanceContent(target), true);
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    const href = link.getAttribute("href");
    // In a notebook's frame, a link would resolve against the notebook's own address.
    if (location.protocol !== "about:" && href !== location.hash) return;
    event.preventDefault();
    followFragment(href.slice(1));
  });
  // Expand sections for printing, except per-entity drawings: the overview already shows them.
  addEventListener("beforeprint", () => {
    const closed = queryAll("details:not([open], [hidden], .supplement:has(figure))");
    closed.forEach((details) => (details.open = true));
    addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)), { once: true });
  });
  addEventListener("scroll", markCurrentSection, { passive: true });
  addEventListener("hashchange", () => followFragment(location.hash.slice(1)));
  markCurrentSection();
  // A server has already applied ?claim=.
  followFragment(location.hash.slice(1) || (isServed ? "" : location.search.slice(1)));
}
