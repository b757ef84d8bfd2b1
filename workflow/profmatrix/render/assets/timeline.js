// A timeline's data, and its shapes for a stretch of time.

const ROW_HEIGHT = 17;
const WARP_ROW_HEIGHT = 6;
const hasTimeline = (id) => hasBlock(`timeline-${id}`);

// Each viewer has its own copy, since it stacks the lanes and moves the bars.
const loadTimeline = async (id) => unpacked(await readBlock(`timeline-${id}`), id);

function unpacked({ lanes, texts, ...rest }, run) {
  const spans = new Map();
  const launched = new Map();
  for (const lane of lanes) {
    lane.pitch = lane.is_warp ? WARP_ROW_HEIGHT : ROW_HEIGHT;
    lane.bars = lane.bars.map(([start, length, row, name, detail, colour, id, launch, merged, busy]) => {
      const bar = { start, time: start, length, row, name: texts[name], detail: texts[detail], colour, id, launch, merged, busy, lane, run };
      if (id != null) spans.set(id, bar);
      if (launch != null && !launched.has(launch)) launched.set(launch, bar);
      return bar;
    }).sort((a, b) => !a.merged - !b.merged || a.start - b.start);
  }
  const partner = (bar) => spans.get(bar.launch) ?? launched.get(bar.id);
  // A merged bar, and a warp's bar of cycles, has no id: it goes by its lane and its place there.
  const keyOf = (bar) => bar.id ?? `${lanes.indexOf(bar.lane)}.${bar.lane.bars.indexOf(bar)}`;
  const barOf = (key = "") => {
    const [first, place] = key.split(".");
    return place ? lanes[first]?.bars[place] : spans.get(parseInt(first));
  };
  return { ...rest, run, lanes, texts, spans, partner, keyOf, barOf };
}

function describe(bar) {
  if (bar.merged) {
    return [`${counted(bar.merged, "span")} merged`, bar.name && `longest: ${shortName(bar.name, 80)}`, `they fill ${bar.busy}% of this bar`];
  }
  if (bar.lane.is_warp) return [`${bar.name}: ${bar.detail}`, bar.row ? "in cycles (c) of its SM's clock" : "in ns"];
  return [bar.name, `${duration(bar.length)} at ${duration(bar.time)}`, bar.detail];
}

// The same call in another run: the one with as many of its name before it, else the longest.
function counterpart(bar, own, other) {
  const [mine, theirs] = [own, other].map(({ spans }) =>
    [...spans.values()].filter(({ name }) => name === bar.name).sort((a, b) => a.time - b.time));
  const isWhole = !own.merged && !other.merged;
  return (isWhole && theirs[mine.indexOf(bar)]) || theirs.sort((a, b) => b.length - a.length)[0];
}

const barTop = (bar) => bar.lane.top + bar.row * bar.lane.pitch;

// Gives each lane its `top`, and returns the headings between them and the whole height.
function stackLanes(timelines, titles) {
  const headings = [];
  let y = 0;
  timelines.forEach((timeline, index) => {
    let group;
    for (const lane of timeline.lanes) {
      if (lane.group !== group) {
        group = lane.group;
        headings.push({ y, isWarps: lane.is_warp, text: timelines.length > 1 ? `${titles[index]} · ${group}` : group });
        y += 23;
      }
      lane.top = y;
      y += lane.rows * lane.pitch + 4;
    }
    y += 10;
  });
  return { headings, height: y };
}

// One path for each colour; a bar that would only cover pixels already drawn is left out.
function laneShapes(lane, view, isFound) {
  const paths = new Map();
  const labels = [];
  const covered = [];
  const height = lane.pitch - 2;
  for (const bar of lane.bars) {
    if (bar.start > view.to || bar.start + bar.length < view.from) continue;
    const [left, right] = view.extent(bar);
    const found = isFound(bar);
    const slot = bar.row * 4 + (bar.merged ? 2 : 0) + (found ? 1 : 0);
    if (right - left < 2 && right < covered[slot] + 0.7) continue;
    covered[slot] = right;
    const style = `c${bar.colour}${bar.merged ? ` m${Math.min(Math.floor(bar.busy / 34), 2)}` : ""}${found ? "" : " dim"}`;
    const width = (right - left - (right - left > 4 && !bar.merged ? 0.7 : 0)).toFixed(1);
    const y = barTop(bar);
    paths.set(style, `${paths.get(style) ?? ""}M${left.toFixed(1)} ${y}h${width}v${height}h-${width}z`);
    if (lane.is_warp && bar.id != null) paths.set("starts", `${paths.get("starts") ?? ""}M${left} ${y - 2}v6`);
    if (width > 36 && !bar.merged && !lane.is_warp && found) {
      labels.push(svg("text", { x: left + 3, y: y + 11 }, shortName(bar.name, Math.floor((width - 6) / 6.1))));
    }
  }
  return [[...paths].map(([style, d]) => svg("path", { class: style, d })), labels];
}

function axisLabels(view, marks) {
  const step = marks[1] - marks[0] || view.to - view.from;
  const [scale, unit] = TIME_STEPS.findLast(([size]) => view.to >= size) ?? TIME_STEPS[0];
  const decimals = Math.max(Math.ceil(-Math.log10(step / scale) - 1e-9), 0);
  return marks.filter((time) => view.x(time) < view.width - 24).map((time) => svg("text", { class: "tick", x: view.x(time), y: 15 }, `${fixed(time / scale, decimals)} ${unit}`));
}
