// Sweeps: a curve along one parameter, a heat map of two, and the speed-up against the ideal.

const MOST_HEAT_SIDE = 64;
const MOST_SWEEP_CHOICES = 200;

// A point has its build, `family`, `params`, and the figures of one metric.
function sweepPoints(sweep, { columns, rows, unit }) {
  return sweep.points.map((point, index) =>
    ({ ...point, unit, ...Object.fromEntries(columns.map((name, at) => [name, rows[index][at]])) }));
}

// What tells a point from others by these axes, and by its entry in the config if `withFamily`.
function sweepLabel(point, axes, withFamily) {
  const own = axes.filter(({ name }) => name in point.params).map(({ name }) => `${name}=${point.params[name]}`);
  return [withFamily && point.family, ...own].filter(Boolean).join(" ");
}

const hasFamilies = (points) => points.some((point) => point.family !== points[0].family);
const sweepSign = (point) => (point.best ? "★ " : point.tied ? "≈ " : "");

function sweepTip(point) {
  const range = point.ci_low !== point.ci_high && `${inUnit(point.ci_low, point.unit)} to ${inUnit(point.ci_high, point.unit)}`;
  return [pairsLabel(point.params), range, point.rounds && counted(point.rounds, "round"), point.best && "the best",
    point.tied && "cannot be told from the best", point.reason].filter(Boolean).join(" · ");
}

// The points that agree in all that `labelOf` names; at first, those around the best.
function heldFixed(key, points, labelOf, draw) {
  const slices = groups(points, labelOf);
  const first = labelOf(points.find((point) => point.best) ?? points[0]);
  const labels = [...new Set([first, ...slices.keys()])].slice(0, MOST_SWEEP_CHOICES);
  return chooser(key, "With", labels.map((label) => [label, clipped(label, 70)]), (label) => draw(slices.get(label)));
}

// One line for each build, or for what is left of the builds where the axis is one of their parameters.
function sweepLines(sweep, axis, points, key, draw) {
  const others = sweep.axes.filter((other) => other !== axis && !axis.companions.includes(other.name));
  const [ofBuild, ofCell] = [true, false].map((kind) => others.filter((other) => other.of_build === kind));
  const withFamily = hasFamilies(points);
  const nameOf = (point) => sweepLabel(point, ofBuild, withFamily) || point.family;
  const hues = new Map([...groups(points, nameOf).keys()].map((name, index) => [name, index]));
  const own = points.filter((point) => axis.name in point.params);
  return heldFixed(key, own, (point) => sweepLabel(point, ofCell), (held) =>
    draw([...groups(held, nameOf)].map(([label, line]) => ({ label, side: `hue-${hues.get(label)}`, line }))));
}

function sweepScale(axis) {
  const numbers = axis.values.map((text) => (text.trim() === "" ? NaN : Number(text)));
  const isNumeric = numbers.every(Number.isFinite) && new Set(numbers).size === numbers.length;
  const marks = isNumeric ? numbers : axis.values.map((_, index) => index);
  const places = new Map(axis.values.map((text, index) => [text, marks[index]]));
  const format = (mark) => clipped(axis.values[marks.indexOf(mark)] ?? "", 18);
  const log = isNumeric && marks[0] > 0 && marks.at(-1) >= 8 * marks[0] && marks.at(-1) - marks.at(-2) > 2 * (marks[1] - marks[0]);
  return { at: (point) => places.get(point.params[axis.name]), isNumeric, x: { title: axis.name, marks, format, log } };
}

function sweepCurve(sweep, axis, points, metric, key) {
  const { at, isNumeric, x } = sweepScale(axis);
  return sweepLines(sweep, axis, points, `${key}.curve`, (lines) => {
    const series = lines.map(({ line, ...look }) => ({
      ...look,
      points: line.filter((point) => point.value != null).sort((a, b) => at(a) - at(b)).map((point) => ({
        x: at(point), y: point.value, low: point.ci_low, high: point.ci_high, tip: sweepTip(point),
        flag: point.best && "★ best", state: "best",
      })),
    }));
    const holes = lines.flatMap(({ line }) => line.filter((point) => point.value == null))
      .map((point) => ({ x: at(point), label: point.status, tip: sweepTip(point) }));
    const values = series.flatMap((one) => one.points.map((point) => point.y));
    const log = Math.min(...values) > 0 && Math.max(...values) > 100 * Math.min(...values);
    return chart(series, x, { title: metric.title, unit: metric.unit, log }, { lines: isNumeric, holes })
      ?? quiet("None of these points has a value.");
  });
}

function sweepSpeedup(sweep, axis, points, key) {
  const { at, x } = sweepScale(axis);
  return sweepLines(sweep, axis, points, `${key}.speedup`, (lines) => {
    const known = (line) => line.filter((point) => point.speedup != null).sort((a, b) => at(a) - at(b));
    const series = lines.map(({ line, ...look }) => ({
      ...look,
      points: known(line).map((point) => ({
        x: at(point), y: point.speedup, low: point.speedup_high == null ? null : point.speedup_low, high: point.speedup_high,
        tip: `${pairsLabel(point.params)} · efficiency ${percent(100 * point.efficiency)}`,
      })),
    }));
    const longest = lines.map(({ line }) => known(line)).reduce((a, b) => (b.length > a.length ? b : a));
    const ideal = { label: "ideal", side: "before", points: longest.map((point) => ({ x: at(point), y: point.ideal })) };
    return chart([ideal, ...series.filter((one) => one.points.length)], { ...x, log: false }, { title: "speed-up", format: (value) => `${Number(value.toPrecision(3))}×`, zero: true })
      ?? quiet(`There is no speed-up, since the point with the fewest ${axis.name} has no value.`);
  });
}

function sweepHeatMap(sweep, across, down, points, metric, key) {
  const rest = sweep.axes.filter((axis) => ![across, down].some((own) => own === axis || own.companions.includes(axis.name)));
  const withFamily = hasFamilies(points);
  const own = points.filter(({ params }) => across.name in params && down.name in params);
  return own.length > 0 && heldFixed(`${key}.heat`, own, (point) => sweepLabel(point, rest, withFamily), (held) => {
    const placeOf = (column, row) => JSON.stringify([column, row]);
    const placed = groups(held, ({ params }) => placeOf(params[across.name], params[down.name]));
    const behind = (point) => (point.ratio > 0 ? Math.abs(Math.log(point.ratio)) : null);
    const distances = held.map(behind).filter((distance) => distance != null);
    const [near, far] = [Math.min(...distances), Math.max(...distances)];
    const cell = (point) => {
      if (!point) return html("td");
      const tip = withTooltip(point.build, sweepTip(point));
      if (point.value == null) return html("td", { class: "lost", ...tip }, "✕ ", point.status);
      const heat = 50 * (1 - Math.sqrt(((behind(point) ?? far) - near) / Math.max(far - near, 0.05)));
      return html("td", { class: point.best && "best", style: `--heat:${heat.toFixed(0)}%`, ...tip },
        sweepSign(point), inUnit(point.value, point.unit));
    };
    const [columns, rows] = [across, down].map((axis) => axis.values.slice(0, MOST_HEAT_SIDE));
    return html("figure", { class: "panel chart heat" },
      html("figcaption", {}, html("b", {}, `${metric.title} by ${down.name} and ${across.name}`),
        html("span", { class: "quiet" }, "more colour is better · ★ the best · ≈ cannot be told from it")),
      html("div", { class: "scroll", tabindex: 0 }, html("table", {},
        html("thead", {}, html("tr", {}, html("th", {}, `${down.name} ╲ ${across.name}`),
          columns.map((value) => html("th", { scope: "col" }, clipped(value, 30))))),
        html("tbody", {}, rows.map((row) => html("tr", {}, html("th", { scope: "row" }, clipped(row, 30)),
          columns.map((column) => cell(placed.get(placeOf(column, row))?.[0]))))))),
      [across, down].some((axis) => axis.values.length > MOST_HEAT_SIDE) && quiet(`The first ${MOST_HEAT_SIDE} values of each.`));
  });
}

function sweepTable(points, metric, key) {
  const order = (point) => (point.best ? -1 : point.value == null ? Infinity : Math.abs(Math.log(point.ratio)) || 0);
  const rows = points.map((point) => ({
    ...point, label: pairsLabel(point.params), result: point.best ? "best" : point.tied ? "tied" : point.value == null ? point.status : null,
  })).sort((a, b) => order(a) - order(b) || 0);
  const optional = (format) => (value, row) => (value == null ? "" : format(value, row));
  return dataTable(`${key}.points`, rows, [
    textColumn("Point", "label", (row) => clipped(row.label, 80)), textColumn("Build", "build"),
    leading(valueColumn(metric.title, "value")),
    numberColumn("Interval", "ci_low", optional((low, row) => (low === row.ci_high ? "exact" : `${inUnit(low, row.unit)} to ${inUnit(row.ci_high, row.unit)}`))),
    numberColumn("Rounds", "rounds", optional(count)), numberColumn("÷ best", "ratio", optional(ratio)),
    numberColumn("Speed-up", "speedup", optional(ratio)), numberColumn("Efficiency", "efficiency", optional((share) => percent(100 * share))),
    leading(textColumn("Result", "result", (row) => row.result && sweepSign(row) + row.result)), proseColumn("Reason", "reason"),
  ], 10);
}

function sweepContent(sweep, metric, key) {
  const points = sweepPoints(sweep, metric);
  const named = (name) => sweep.axes.find((axis) => axis.name === name);
  const choices = (axes) => axes.map(({ name }) => [name, name]);
  // Threads or ranks have a chart of their own, so the curve starts with another parameter.
  const axes = [...sweep.axes].sort((a, b) => (a.name === sweep.over) - (b.name === sweep.over));
  const along = (axis) => {
    const others = axes.filter((other) => other !== axis && !axis.companions.includes(other.name));
    return [
      sweepCurve(sweep, axis, points, metric, key),
      others.length > 0 && chooser(`${key}.rows`, "Against", choices(others), (name) => sweepHeatMap(sweep, axis, named(name), points, metric, key)),
    ];
  };
  return [
    metric.conclusions.map((text, index) => html("p", { class: index ? "quiet" : "winner" }, text)),
    axes.length > 0 && chooser(`${key}.along`, "Along", choices(axes), (name) => along(named(name))),
    named(sweep.over) && sweepSpeedup(sweep, named(sweep.over), points, key),
    html("details", { class: "more" }, html("summary", {}, counted(points.length, "point")), sweepTable(points, metric, key)),
  ];
}

// The verdicts' cards under a heading for each value of one of the builds' parameters.
function groupCards(builds) {
  const list = document.querySelector("#overview .cards");
  const params = new Map(builds.map((row) => [row.build, paramsOf(row)]));
  const names = [...new Set([...params.values()].flatMap(Object.keys))];
  if (!list || !names.length) return;
  const candidateOf = (card) => new URLSearchParams(card.querySelector("a").hash.split("?")[1]).get("candidate");
  const cards = [...list.children];
  const grouped = (name) => [...groups(cards, (card) => params.get(candidateOf(card))?.[name])].map(([value, own]) => [
    name && html("h3", {}, value == null ? `without ${name}` : `${name}=${value}`), html("ul", { class: "cards" }, own),
  ]);
  list.replaceWith(html("div", { class: "grouped" }, chooser("group", "Group by", [["", "nothing"], ...names.map((name) => [name, name])], grouped)));
}

async function showSweeps() {
  const { programs, builds } = await readBlock("sweeps");
  const most = Math.max(0, ...programs.map(({ points }) => new Set(points.map((point) => point.build)).size));
  // The golden angle keeps any number of hues apart.
  const hues = Array.from({ length: most }, (_, index) =>
    `.hue-${index}{--state:oklch(0.62 0.17 ${(295 + 137.5 * index) % 360});color:var(--state)}`);
  document.head.append(html("style", {}, hues.join(""), ".sweep .step.best{--state:var(--ink)}"));
  groupCards(builds);
  for (const element of document.querySelectorAll("[data-sweep]")) {
    const sweep = programs[element.dataset.sweep];
    const key = `sweep.${sweep.program}`;
    replace(element.lastElementChild, chooser(`${key}.metric`, "Metric", sweep.metrics.map(({ metric, title }) => [metric, title]),
      (name) => sweepContent(sweep, sweep.metrics.find(({ metric }) => metric === name), key)));
  }
}
