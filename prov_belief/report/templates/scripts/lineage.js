// Selection, tracing and keyboard navigation in a drawing.
const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// Below this scale the text is illegible, so the drawing scrolls instead.
const MIN_DRAWING_SCALE = 0.66;

// A shape's title holds its name, then a line of "term: value" for each detail.
function describeNode(node) {
  const [name, ...lines] = node.querySelector("title").textContent.trimEnd().split("\n");
  const items = lines.map((line) => {
    const colon = line.indexOf(": ");
    return createElement("div", {}, createElement("dt", {}, line.slice(0, colon)), createElement("dd", {}, line.slice(colon + 2)));
  });
  return [createElement("strong", {}, name), createElement("dl", {}, ...items)];
}

// Returns the nearest shape in a direction, with a penalty on lateral distance.
function findNeighbour(nodes, from, [dx, dy]) {
  const getCentre = (node) => node.transform.baseVal[0].matrix;
  const getDistance = (node) => {
    const [x, y] = [getCentre(node).e - getCentre(from).e, getCentre(node).f - getCentre(from).f];
    const ahead = x * dx + y * dy;
    return ahead > 0 ? ahead + 3 * Math.abs(x * dy + y * dx) : Infinity;
  };
  return nodes.reduce((best, node) => (getDistance(node) < getDistance(best) ? node : best), from);
}

registerEnhancer("figure.lineage", (figure) => {
  const [stage, canvas, svg, inspector, zoom] = [".stage", ".canvas", "svg", ".inspector", ".zoom"].map(
    (selector) => figure.querySelector(selector));
  const nodes = queryAll(".node", svg);
  const arrows = queryAll(".arrow", svg);
  let selected = null;

  function highlightReachable(start, from, to) {
    const reached = new Set([String(nodes.indexOf(start))]);
    for (const index of reached) {
      nodes[index].classList.add("traced");
      for (const arrow of arrows.filter(({ dataset }) => dataset[from] === index)) {
        arrow.classList.add("traced");
        reached.add(arrow.dataset[to]);
      }
    }
  }

  // The panel opens below the drawing, whose height is then limited so that both are in view.
  function selectNode(node) {
    const previous = selected;
    selected = node === selected ? null : node;
    nodes.forEach((other) => other.setAttribute("aria-pressed", other === selected));
    queryAll(".traced", svg).forEach((element) => element.classList.remove("traced"));
    figure.classList.toggle("tracing", Boolean(selected));
    inspector.hidden = !selected;
    inspector.lastChild.replaceChildren(...(selected ? describeNode(selected) : []));
    if (selected) {
      highlightReachable(selected, "earlier", "later");
      highlightReachable(selected, "later", "earlier");
      stage.scrollIntoView({ block: "nearest" });
    }
    if (selected ?? previous) focusNode(selected ?? previous);
  }

  function focusNode(node) {
    node.focus({ preventScroll: true });
    node.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  function makeTabStop(node) {
    nodes.forEach((other) => (other.tabIndex = other === node ? 0 : -1));
  }

  for (const node of nodes) {
    node.setAttribute("role", "button");
    node.setAttribute("aria-pressed", false);
  }
  makeTabStop(nodes[0]);
  figure.addEventListener("focusin", ({ target }) => nodes.includes(target) && makeTabStop(target));
  svg.addEventListener("click", ({ target }) => selectNode(target.closest(".node")));
  inspector.querySelector(".close").addEventListener("click", () => selectNode(null));
  stage.addEventListener("keydown", (event) => {
    const node = event.target.closest(".node");
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Escape") selectNode(null);
    else if (node && (event.key === "Enter" || event.key === " ")) selectNode(node);
    else if (node && event.key in ARROW_DIRECTIONS) {
      selectNode(null);
      focusNode(findNeighbour(nodes, node, ARROW_DIRECTIONS[event.key]));
    } else return;
    event.preventDefault();
  });

  const minWidth = MIN_DRAWING_SCALE * svg.width.baseVal.value;
  svg.style.minWidth = `${minWidth}px`;
  zoom.addEventListener("click", () => zoom.setAttribute("aria-pressed", figure.classList.toggle("fitted")));
  new ResizeObserver(() => (zoom.hidden = canvas.clientWidth >= minWidth)).observe(canvas);
  // A drawing that is wider than the screen starts at what it is about.
  const start = svg.querySelector(".suspect, .focal")?.getBoundingClientRect();
  if (start) canvas.scrollLeft = start.right + 16 - canvas.getBoundingClientRect().right;
});
