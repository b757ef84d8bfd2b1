// Flame graphs, the root on top. In a differential one, colour says how a frame's cost changed.

const FRAME_HEIGHT = 19;
const NARROW_PERCENT = 1.5;

function callTree(nodes) {
  const path = [];
  return nodes.map(([depth, name, baseline, candidate], index) => {
    const node = { index, depth, name, baseline, candidate, parent: path[depth - 1], children: [] };
    node.parent?.children.push(node);
    return (path[depth] = node);
  });
}

// `labels` names the baseline and candidate. With `only`, that side is drawn by itself.
function flameGraph(flame, labels, only) {
  const nodes = callTree(flame.nodes);
  const key = `${runOf(flame.candidate).profiler}.flame`;
  const costs = ofRun("functions", flame.candidate).find((row) => row.metric === flame.metric);
  const unit = costs?.unit ?? where("words", "key", flame.metric)[0]?.unit;
  let root = nodes[setting(`${key}.root`)] ?? nodes[0];

  function colour(node) {
    if (only) return `hsl(${18 + ([...node.name].reduce((sum, c) => sum + c.charCodeAt(0), 0) % 30)} 80% 70%)`;
    const change = (node.candidate - node.baseline) / Math.max(node.candidate, node.baseline, 1);
    return `color-mix(in srgb, ${change > 0 ? "#f4694f" : "#4f9df4"} ${Math.min(Math.abs(change) * 160, 100)}%, #d7dbe0)`;
  }

  function change(node) {
    if (only) return "";
    if (!node.baseline || !node.candidate) return node.candidate ? "new" : "gone";
    return `${node.candidate >= node.baseline ? "+" : ""}${fixed(100 * (node.candidate / node.baseline - 1), 0)}%`;
  }

  function graph(side) {
    const element = html("div", { class: "flame" });
    const zoom = (node) => {
      root = node;
      remember({ [`${key}.root`]: node.index || null });
      hideTooltip();
      draw();
      element.querySelector(`[data-frame="${node.index}"]`).focus({ preventScroll: true });
    };
    const frame = (node, left, width) => html("button", {
      type: "button",
      "data-frame": node.index,
      // Slivers would be hundreds of stops for the Tab key; zooming in makes them wide.
      tabindex: width < NARROW_PERCENT ? -1 : null,
      "aria-label": width < NARROW_PERCENT ? node.name : null,
      style: `left:${left}%;width:${width}%;top:${node.depth * FRAME_HEIGHT}px;background:${colour(node)}`,
      onclick: () => zoom(node),
      ...withTooltip(node.name, only
        ? `${inUnit(node[side], unit)}, ${percent((100 * node[side]) / nodes[0][side])}`
        : `${inUnit(node.baseline, unit)} → ${inUnit(node.candidate, unit)} (${change(node)})`),
    }, width >= NARROW_PERCENT && `${shortName(node.name, Math.max(Math.floor(width * 1.4), 30))} ${change(node)}`);

    function draw() {
      const frames = [];
      let deepest = 0;
      const add = (node, left) => {
        const width = (100 * node[side]) / root[side];
        if (!(width >= 0.15)) return;
        deepest = Math.max(deepest, node.depth);
        frames.push(frame(node, left, width));
        for (const child of node.children) {
          add(child, left);
          left += (100 * child[side]) / root[side];
        }
      };
      if (!root[side]) root = nodes[0];
      for (let above = root.parent; above; above = above.parent) frames.unshift(frame(above, 0, 100));
      add(root, 0);
      replace(element, frames).style.height = `${(deepest + 1) * FRAME_HEIGHT}px`;
    }
    draw();
    return element;
  }

  const sides = only ? [[only, only]] : [["candidate", labels[1]], ["baseline", labels[0]]];
  const colours = only ? "" : "Red (+) grew and blue (−) shrank; narrow frames of a sampled profile change by chance. ";
  const isGone = (node) => !node.candidate && node.parent?.candidate > 0 && node.baseline >= (nodes[0].baseline * NARROW_PERCENT) / 100;
  const gone = only ? [] : [...new Set(nodes.filter(isGone).map((node) => shortName(node.name, 50)))];
  return html("div", { class: "panel" }, html("h3", {}, `${word(flame.metric)}, from ${runOf(flame.candidate).profiler}`),
    chooser(key, "Widths from", sides, graph),
    gone.length > 0 && quiet(`Only with widths from ${labels[0]}, since they are gone: ${gone.join(", ")}.`),
    quiet(colours, "Choose a frame to zoom.", nodes.some((node) => node.name.startsWith("… ")) && " Long chains of calls that only pass their cost on are folded."));
}
