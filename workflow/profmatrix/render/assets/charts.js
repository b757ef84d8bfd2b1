// Line and dot plots. The baseline is hollow squares on a dashed line, the candidate solid dots.

const CHART = { height: 230, left: 72, right: 20, top: 12, bottom: 42 };

// Powers of ten and, where there is room, their doubles and fivefolds.
function logTicks(low, high, wanted) {
  if (3 * (high - low) > wanted) return ticks(low, high, wanted, 1).map((power) => 10 ** power);
  return ticks(low - 1, high, wanted, 1).flatMap((power) => [1, 2, 5].map((factor) => factor * 10 ** power))
    .filter((value) => Math.log10(value) >= low && Math.log10(value) <= high);
}

function axis(values, { log, zero, unit, whole }, from, to) {
  const mapped = values.map((value) => (log ? Math.log10(value) : value));
  let low = mapped.reduce((a, b) => Math.min(a, b), zero ? 0 : Infinity);
  let high = mapped.reduce((a, b) => Math.max(a, b));
  const margin = (high - low) * 0.05 || Math.abs(high) * 0.02 || 1;
  [low, high] = [zero && low === 0 ? 0 : low - margin, high + margin];
  const wanted = Math.max(Math.abs(to - from) / (to < from ? 36 : 90), 2);
  const scale = unit === "bytes" ? 1024 ** Math.max(Math.floor(Math.log2(high) / 10), 0) : 1;
  const marks = log
    ? logTicks(low, high, wanted)
    : ticks(low / scale, high / scale, wanted, whole ? 1 : 0).map((mark) => mark * scale);
  const at = (value) => from + ((to - from) * ((log ? Math.log10(value) : value) - low)) / (high - low);
  return { at, marks };
}

// A series has a `label`, a `side` (before or after) and `points`: x, y, and maybe `tip`, `low`,
// `high` and `flag`. An axis has a `title` and `unit`, and maybe `log`, `zero`, `marks`, `format`.
// `holes` are places without a value: x, `label` and `tip`.
function chart(series, x, y, { lines = true, dots = true, holes = [] } = {}) {
  const points = series.flatMap((one) => one.points);
  if (!points.length) return null;
  const label = (of, value) => (of.format ?? inUnit)(value, of.unit);
  const plot = html("div", { style: `height:${CHART.height}px` });

  function draw(width) {
    const floor = CHART.height - CHART.bottom;
    const across = axis([...points, ...holes].map((p) => p.x), x, CHART.left, width - CHART.right);
    const up = axis(points.flatMap((p) => [p.y, p.low ?? p.y, p.high ?? p.y]), y, floor, CHART.top);
    const mark = (one, point) => {
      const [cx, cy] = [across.at(point.x), up.at(point.y)];
      const tip = withTooltip(`${one.label}: ${label(y, point.y)}`, point.tip ?? `${x.title}: ${label(x, point.x)}`);
      return [
        point.low != null && svg("path", { class: "whisker", d: `M${cx} ${up.at(point.low)}V${up.at(point.high)}` }),
        point.flag && svg("g", { class: `step ${point.state}` },
          svg("path", { d: `M${cx} ${CHART.top}V${floor}` }),
          svg("text", { x: cx - 5, y: CHART.top + 9, "text-anchor": "end" }, point.flag)),
        one.side === "before"
          ? svg("rect", { x: cx - 3, y: cy - 3, width: 6, height: 6, opacity: +dots, ...tip })
          : svg("circle", { cx, cy, r: 3.5, opacity: +dots, ...tip }),
      ];
    };
    const drawn = series.filter((one) => one.points.length).map((one) => svg("g", { class: one.side },
      lines && svg("path", { class: "line", d: `M${one.points.map((p) => `${across.at(p.x)} ${up.at(p.y)}`).join("L")}` }),
      one.level != null && svg("path", { class: "line", d: `M${CHART.left} ${up.at(one.level)}H${width - CHART.right}` }),
      one.points.map((point) => mark(one, point))));
    let last = -Infinity;
    const spaced = (x.marks ?? across.marks).filter((value) => across.at(value) - last > 70 && (last = across.at(value)));
    replace(plot, svg("svg", { width, height: CHART.height, role: "img", "aria-label": `${y.title} by ${x.title}` },
      up.marks.map((value) => [
        svg("path", { class: "rule", d: `M${CHART.left} ${up.at(value)}H${width - CHART.right}` }),
        svg("text", { x: CHART.left - 6, y: up.at(value) + 4, "text-anchor": "end" }, label(y, value)),
      ]),
      spaced.map((value) => svg("text", { x: across.at(value), y: floor + 16, "text-anchor": "middle" }, label(x, value))),
      svg("text", { x: (CHART.left + width) / 2, y: floor + 35, "text-anchor": "middle" }, x.title),
      holes.map((hole) => svg("text", { class: "hole", x: across.at(hole.x), y: floor, "text-anchor": "middle", ...withTooltip(hole.label, hole.tip) }, "✕")),
      drawn));
  }

  const keys = [...groups(series, (one) => one.label).values()].map(([one]) =>
    html("span", { class: one.side }, one.side === "before" ? "□ " : "● ", one.label));
  return html("figure", { class: "panel chart" },
    html("figcaption", {}, html("b", {}, y.title), keys, holes.length > 0 && html("span", { class: "hole" }, "✕ ", [...new Set(holes.map((hole) => hole.label))].join(", or "))), fitted(plot, draw));
}

// `sides` are [label, run id], the baseline first if there are two.
function sideSeries(sides, seriesOf) {
  return sides.map(([label, id], index) =>
    ({ label, side: index < sides.length - 1 ? "before" : "after", ...seriesOf(id) }));
}

// `pairs` has the sides of each profiler.
function roundsChart(pairs, firstMetric) {
  const measured = new Map(pairs.flatMap((sides) => {
    const run = runOf(sides.at(-1)[1]);
    return ofRun("rounds", run.run_id).filter((row) => row.rounds > 1).map((row) =>
      [`${run.profiler}.${row.metric}`, { ...row, sides, label: `${word(row.metric)} (${run.profiler})` }]);
  }).sort(([, a], [, b]) => (b.metric === firstMetric) - (a.metric === firstMetric)));
  if (!measured.size) return null;
  return chooser("rounds", "Metric", [...measured].map(([key, row]) => [key, row.label]), (key) => {
    const { metric, unit, rounds, values, sides } = measured.get(key);
    const series = sideSeries(sides, (id) => {
      const found = ofRun("rounds", id).find((row) => row.metric === metric);
      const points = (found?.values ?? []).map((y, round) => ({ x: round + 1, y }));
      return { points: points.filter((point) => point.y != null), level: found?.median };
    });
    if (sides.some(([, id]) => ofRun("rounds", id).some((row) => row.metric === metric && !row.values))) {
      return quiet("This report has no room for these rounds; they are in the table measurements.");
    }
    const title = rounds > values.length ? `round (the first ${values.length} of ${count(rounds)})` : "round";
    return chart(series, { title, whole: true }, { title: `${word(metric)}, with medians`, unit }, { lines: false });
  });
}

function heapChart(sides) {
  const { unit } = sides.flatMap(([, id]) => ofRun("heap", id))[0] ?? {};
  const series = sideSeries(sides, (id) => {
    const own = ofRun("heap", id).find((row) => row.unit === unit);
    return { points: (own?.points ?? []).map(([x, y]) => ({ x, y })) };
  });
  const x = unit === "ns" || unit === "bytes"
    ? { title: unit === "ns" ? "time" : "bytes allocated and freed", unit }
    : { title: unit ?? "progress" };
  return chart(series, { ...x, zero: true }, { title: "heap", unit: "bytes", zero: true }, { dots: false });
}

// One chart for each numeric parameter that varies among `entries` while the others stay as in
// `own`. An entry has `params` and `values`, one for each label.
function scalingCharts(own, entries, labels, metric, unit) {
  const isNumber = (text) => String(text).trim() !== "" && Number.isFinite(Number(text));
  return Object.keys(own).map((name) => {
    const others = (params) => pairsLabel({ ...params, [name]: "" });
    const line = entries.filter(({ params }) => isNumber(params[name]) && others(params) === others(own));
    const marks = [...new Set(line.map(({ params }) => Number(params[name])))].sort((a, b) => a - b);
    if (marks.length < 2) return null;
    const series = sideSeries(labels.map((label, index) => [label, index]), (index) => ({
      points: line.map(({ params, values }) => ({ x: Number(params[name]), y: values[index] }))
        .filter((point) => point.y != null).sort((a, b) => a.x - b.x),
    }));
    const isWide = (values, factor) => Math.min(...values) > 0 && Math.max(...values) > factor * Math.min(...values);
    const log = isWide(series.flatMap((one) => one.points.map((point) => point.y)), 100);
    return chart(series, { title: name, marks, log: isWide(marks, 30) }, { title: word(metric), unit, log, zero: !log });
  });
}
