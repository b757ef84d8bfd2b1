// Heat maps of what each function or kernel cost on each rank.

// A row's largest cell is marked from this imbalance on, if it exceeds the mean by this part of the scale.
const [UNEVEN, LEAST_EXCESS] = [1.25, 0.05];
const MOST_RANK_LABELS = 8;

function heatRow(row, label, { bounds, unit, largest }) {
  const isUneven = row.imbalance >= UNEVEN && row.max - row.mean >= LEAST_EXCESS * largest;
  const cells = row.values.map((value, index) => {
    const [rank, [first, last]] = [row.ranks[index], bounds[index]];
    const place = first === last ? `rank ${rank}` : `rank ${rank}, the most of ranks ${first} to ${last}`;
    return html("td", {
      class: isUneven && rank === row.max_rank ? "heat straggler" : "heat",
      style: `--heat:${Math.min(value / largest, 1).toFixed(3)}`, "aria-label": `${place}: ${inUnit(value, unit)}`,
      ...withTooltip(row.name ?? label, `${place}: ${inUnit(value, unit)}`, row.mean != null && `mean: ${inUnit(row.mean, unit)}`),
    });
  });
  return html("tr", { class: row.bounds && "waiting" }, html("th", { scope: "row" }, label), cells,
    html("td", { class: "figure" }, inUnit(Math.max(...row.values), unit)),
    html("td", { class: "figure" }, isUneven && `${fixed(row.imbalance, 1)}× on ${row.max_rank}`));
}

// The last of `rows` is the waiting, and says which ranks each column holds.
function heatMap(title, rows, largest) {
  const [work, waiting] = [rows.slice(0, -1), rows.at(-1)];
  const scale = { bounds: waiting.bounds, unit: work[0].unit, largest };
  const every = Math.ceil(scale.bounds.length / MOST_RANK_LABELS);
  const headings = scale.bounds.map(([first], index) => index % every === 0
    && html("th", { scope: "col", colspan: Math.min(every, scale.bounds.length - index) }, first));
  const short = shortNames(work.map((row) => row.name ?? ""), 34);
  const nameOf = ({ name, module }) => (name === "[unknown]" && module ? `[${module.split("/").at(-1)}]` : short.get(name ?? ""));
  return html("figure", { class: "panel heat-map" },
    html("figcaption", {}, html("b", {}, title), " ", word(work[0].metric)),
    html("div", { class: "scroll" }, html("table", {},
      html("colgroup", {}, html("col", { class: "names" }), scale.bounds.map(() => html("col")), [0, 1].map(() => html("col", { class: "figures" }))),
      html("thead", {}, html("tr", {}, html("th", { scope: "col" }, "Rank"), headings,
        ["Max", "Imbalance"].map((text) => html("th", { scope: "col", class: "figure" }, text)))),
      html("tbody", {}, work.map((row) => heatRow(row, nameOf(row), scale)),
        waiting.values.some(Boolean) && heatRow(waiting, "waiting and messages", scale)))),
    scale.bounds.some(([first, last]) => first !== last) && quiet("Each column shows the largest of several neighbouring ranks."));
}

// `sides` are [label, run id]. The maps of one kind share a scale.
function rankMaps(sides) {
  const maps = sides.flatMap(([label, id]) => [...groups(ofRun("rank_heat", id), (row) => row.scope)]
    .map(([scope, rows]) => ({ scope, rows, title: `${label} · ${runOf(id).profiler}` }))).filter(({ rows }) => rows.length > 1);
  const isLeftOut = sides.some(([, id]) => ofRun("ranked_runs", id).length > 0 && !ofRun("rank_heat", id).length);
  return [
    [...groups(maps, (map) => map.scope).values()].map((alike) => {
      const largest = Math.max(...alike.flatMap(({ rows }) => rows.map((row) => row.max ?? 0)));
      return alike.map(({ title, rows }) => heatMap(title, rows, largest));
    }),
    isLeftOut && quiet("This report has no room for these ranks; `profmatrix summary --kind rank` has them."),
  ];
}
