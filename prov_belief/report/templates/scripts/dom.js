// The page's scripts share one module. They only enhance it, and set users' text only as text.
const queryAll = (selector, root = document) => [...root.querySelectorAll(selector)];
const formatCount = (number) => number.toLocaleString("en");
const isServed = "served" in document.body.dataset;

// As in the server's tables, no other probability rounds to 0 or 1.
function formatProbability(value) {
  if (value === null) return "none";
  const distance = Math.min(value, 1 - value);
  if (distance === 0 || distance >= 1e-4) return value.toFixed(4);
  if (distance >= 1e-6) return value.toFixed(6);
  return value < 0.5 ? "<0.000001" : ">0.999999";
}

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Each enhancer is called once on every element that matches its selector, including later ones.
const enhancers = [];
function registerEnhancer(selector, enhance) {
  enhancers.push({ selector, enhance, enhanced: new WeakSet() });
}

// A closed explanation is skipped until it opens.
function enhanceContent(root) {
  for (const { selector, enhance, enhanced } of enhancers) {
    for (const element of queryAll(selector, root)) {
      if (enhanced.has(element) || element.closest("details:not([open]) > :not(summary)")) continue;
      enhanced.add(element);
      enhance(element);
    }
  }
}

// Storage throws in a sandboxed frame, and where the reader has blocked it.
function readSetting(name) {
  try {
    return sessionStorage.getItem(`prov-belief:${name}`);
  } catch {
    return null;
  }
}

function writeSetting(name, value) {
  try {
    sessionStorage.setItem(`prov-belief:${name}`, value);
  } catch {}
}

// Requests `path` at the page's cut-off. The page's address may hold credentials, which fetch refuses.
async function fetchFromServer(path, parameters, options) {
  const url = new URL(path, location.origin + location.pathname);
  const cutoffs = [...new URLSearchParams(location.search)].filter(([name]) => /^as[-_]of$/.test(name));
  url.search = new URLSearchParams([...parameters, ...cutoffs]);
  const response = await fetch(url, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server did not answer. Is it still running?");
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response;
}
