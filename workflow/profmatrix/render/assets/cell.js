// One cell of the matrix, baseline against candidate, and the views of all cells and of history.

const WHOLE_RUN_SCOPES = ["program", "counter"];
const FIRST_PARTS = 10;
const mainRow = (cell) => where("comparisons", "cell", cell.cell).find((row) => row.main);
const cellAddress = (cell) =>
  ({ program: cell.program, params: cell.params, baseline: cell.baseline_build, candidate: cell.candidate_build });

function diffColumns(cell) {
  return [
    { ...valueColumn(cell.baseline_build, "baseline"), id: "baseline" },
    { ...valueColumn(cell.candidate_build, "candidate"), id: "candidate" },
    leading(numberColumn("Ratio", "ratio", ratio)),
    numberColumn("Interval", "ci_low", (_, row) => interval(row)),
    leading(textColumn("Verdict", "verdict", (row) => [badge(row.verdict), row.by_floor && html("span", { class: "quiet" }, " by a floor")])),
  ];
}

// The address of a name's longest span, with the baseline's timeline above it.
function longestSpan(pair, name, kind) {
  for (const run of [pair.candidate, pair.baseline]) {
    const rows = ofRun("span_summaries", run).filter((row) => row.name === name && (!kind || row.kind === kind));
    const longest = rows.sort((a, b) => b.max_ns - a.max_ns)[0];
    if (longest?.max_span_id != null && hasTimeline(run)) {
      return { ns: longest.max_ns, values: { above: pair.baseline, run: pair.candidate, in: run, span: longest.max_span_id, shift: "match" } };
    }
  }
  return null;
}

function verdictPanel(cell, main, pairs) {
  const span = main.culprit && pairs.map((pair) => longestSpan(pair, main.culprit)).find(Boolean);
  const range = interval(main);
  const facts = [
    range && (range === "exact" ? range : `interval ${range}`),
    main.rounds > 1 && `${count(main.rounds)} ${main.paired ? "interleaved rounds" : "rounds"}`,
    main.threshold != null && `${main.by_floor ? "floor" : "threshold"} ${percent(100 * main.threshold)}`,
  ];
  return html("div", { class: `panel verdict ${cell.state}` },
    html("div", { class: "result" }, main.ratio != null && html("strong", {}, ratio(main.ratio)), badge(cell.state),
      main.candidate != null && html("span", {}, `${word(main.metric)} ${inUnit(main.baseline, main.unit)} → ${inUnit(main.candidate, main.unit)}`)),
    quiet(facts.filter(Boolean).join(" · ")),
    main.paired && Math.abs(main.candidate / main.baseline / main.ratio - 1) > 0.01
      && quiet("The ratio compares the two sides round by round, so it is not the quotient of their medians."),
    main.culprit && html("div", { class: "culprit" }, "Culprit: ", html("code", {}, longName(main.culprit)),
      main.culprit_rank != null && ` on rank ${main.culprit_rank}`,
      main.culprit_share != null && ` with ${fixed(100 * main.culprit_share, 0)}% of the change`,
      main.culprit_source && [", at ", html("code", {}, main.culprit_source)],
      main.culprit_path?.length > 1 && html("p", { class: "path" }, "Path: ",
        main.culprit_path.map((frame, index) => [index > 0 && " › ", html("code", {}, longName(frame))])),
      span && html("p", {}, link("timeline", span.values, `Show its longest call (${duration(span.ns)}) in the timeline`))),
    main.note?.split("; ").map((note) => html("p", { class: "note" }, prose(note))));
}

function sourceSection(cell, row) {
  if (!row) return null;
  const block = (lines, kinds) =>
    html("pre", { class: "source" }, lines.map((line) => html("span", { class: kinds[line[0]] ?? "" }, `${line}\n`)));
  const [file, ...lines] = row.culprit_lines?.split("\n") ?? [];
  return [
    file && [quiet(`${file} in ${row.candidate < row.baseline ? cell.baseline_build : cell.candidate_build}`), block(lines, { ">": "grown" })],
    row.culprit_diff && [quiet(`What changed from ${cell.baseline_build} to ${cell.candidate_build} in the culprit and on its path`),
      block(row.culprit_diff.split("\n"), { "+": "new", "-": "old", "@": "quiet" })],
  ];
}

function errorsSection(cell, rows) {
  return section(`Errors and leaks that differ, from ${rows[0].profiler}`, dataTable(`${rows[0].profiler}.finding`, rows, [
    nameColumn("Function"), textColumn("Kind", "metric"), ...diffColumns(cell), noteColumn,
  ]));
}

// A kernel's rows for total, time per call and calls become one.
function partsSection(cell, pair, scope, rows) {
  if (scope === "finding") return errorsSection(cell, rows);
  const parts = [...groups(rows, (row) => row.name).values()].map((own) => {
    const [mean, calls] = ["mean_ns", "calls"].map((metric) => own.slice(1).find((row) => row.metric === metric));
    const span = pair && longestSpan(pair, own[0].name, scope);
    const change = (own[0].candidate ?? 0) - (own[0].baseline ?? 0);
    return { ...own[0], change, span, longest: span?.ns, per_call: mean?.ratio, calls, call_count: calls?.candidate ?? calls?.baseline };
  });
  const largest = Math.max(...parts.map((part) => Math.abs(part.change))) || 1;
  const [baseline, candidate, ...judged] = diffColumns(cell);
  const callCounts = (_, { calls }) => calls && (calls.baseline === calls.candidate
    ? count(calls.candidate) : `${count(calls.baseline ?? 0)} → ${count(calls.candidate ?? 0)}`);
  const measure = rows[0].metric === "total_ns" ? "total time" : word(rows[0].metric);
  return section(`${kindTitle(scope)}: ${measure}, from ${rows[0].profiler}`, dataTable(`${rows[0].profiler}.${scope}`, parts, [
    nameColumn("Name"), baseline, candidate,
    numberColumn("Change", "change", (change, row) => [signed(change, row.unit),
      html("span", { class: change > 0 ? "regressed" : "improved" }, meter((100 * Math.abs(change)) / largest))]),
    ...judged.filter((column) => column.title !== "Interval" || parts.some((part) => part.ci_low !== part.ci_high)),
    numberColumn("Per call", "per_call", ratio), numberColumn("Calls", "call_count", callCounts),
    numberColumn("Longest", "longest", (ns, row) => row.span && link("timeline", row.span.values, duration(ns))),
  ], FIRST_PARTS));
}

// The profile that changed most comes first.
function differentialFlames(pairs, builds) {
  const sampled = pairs.filter((pair) => runOf(pair.baseline).has_stacks && runOf(pair.candidate).has_stacks);
  const flames = sampled.map((pair) => where("flames", "candidate", pair.candidate).find((flame) => flame.baseline === pair.baseline));
  const change = ({ nodes: [[, , baseline, candidate]] }) => Math.abs(candidate - baseline) / Math.max(baseline, candidate, 1);
  return [
    flames.filter(Boolean).sort((a, b) => change(b) - change(a)).map((flame) => flameGraph(flame, builds)),
    flames.includes(undefined) && noRoomForFlame(),
  ];
}

function cellScaling(cell, main) {
  const entries = where("cells", "program", cell.program)
    .filter((other) => other.baseline_build === cell.baseline_build && other.candidate_build === cell.candidate_build)
    .map((other) => {
      const row = where("comparisons", "cell", other.cell).find(({ metric, scope }) => metric === main.metric && scope === main.scope);
      return { params: paramsOf(other), values: [row?.baseline, row?.candidate] };
    });
  return scalingCharts(paramsOf(cell), entries, [cell.baseline_build, cell.candidate_build], main.metric, main.unit);
}

function cellView(wanted) {
  const cell = where("cells", "program", wanted.program).find((one) =>
    Object.entries(cellAddress(one)).every(([key, value]) => value === wanted[key]));
  if (!cell) return null;
  const suite = suiteView(cell, wanted.benchmark);
  if (suite) return suite;
  const rows = where("comparisons", "cell", cell.cell);
  const main = mainRow(cell);
  const pairs = where("pairs", "cell", cell.cell);
  const builds = [cell.baseline_build, cell.candidate_build];
  const sidesOf = (pair) => [[builds[0], pair.baseline], [builds[1], pair.candidate]];
  const runsOf = (pair) => sidesOf(pair).map(([build, id]) => runAs(id, { ...cell, build }));
  const parts = groups(rows.filter((row) => !WHOLE_RUN_SCOPES.includes(row.scope)), (row) => `${row.profiler} ${row.scope}`);
  const figures = rows.filter((row) => WHOLE_RUN_SCOPES.includes(row.scope) && row.metric);
  const past = where("history", "program", cell.program).filter((point) => point.params === cell.params);
  const sections = [
    section("Source", sourceSection(cell, [main, ...figures].find((row) => row.culprit_lines || row.culprit_diff))),
    section("Benchmarks", suiteTable(cell)),
    section("Steps", pairs.map((pair) => stepsTable(`${pair.profiler}.steps`, sidesOf(pair)))),
    section("Ranks", pairs.map((pair) => rankMaps(sidesOf(pair)))),
    section("Rounds", roundsChart(pairs.map(sidesOf), main.metric)),
    section("Metrics", dataTable("metrics", figures, [
      metricColumn((row) => (row.gates ? html("b", {}, word(row.metric)) : word(row.metric))),
      textColumn("Profiler", "profiler"), ...diffColumns(cell), noteColumn,
    ])),
    section("Kernel time, per launch", kernelTimes(cell)),
    section("What limits each kernel", pairs.map((pair) => kernelLimits(sidesOf(pair), cell))),
    section("Hardware counters", counterDiffs(cell)),
    [...parts.values()].map((own) => partsSection(cell, pairs.find((pair) => pair.profiler === own[0].profiler), own[0].scope, own)),
    section("Differential flame graph", differentialFlames(pairs, builds)),
    section("Heap over time", pairs.map((pair) => heapChart(sidesOf(pair)))),
    section("Findings", findingsList(pairs.flatMap(sidesOf))),
    section("Scaling", cellScaling(cell, main)),
    section("History", past.length > 0 && historyLine(past, cellLabel(cell))),
    section("To do it again", pairs.map((pair) => html("details", { class: "more", open: pair.profiler === main.profiler },
      html("summary", {}, pair.profiler),
      html("div", { class: "sides" }, runsOf(pair).map(recipe))))),
  ];
  return [
    html("h1", {}, cell.section === "apart" && `${builds.join(" → ")}: `, cellLabel(cell)),
    quiet(link("build", { name: builds[0] }, builds[0]), " → ", link("build", { name: builds[1] }, builds[1]),
      pairs.filter((pair) => hasTimeline(pair.baseline) && hasTimeline(pair.candidate)).map((pair) =>
        [" · ", link("timeline", { above: pair.baseline, run: pair.candidate, build: runOf(pair.candidate).owners && builds[1] }, `both ${pair.profiler} timelines`)])),
    verdictPanel(cell, main, pairs),
    pairs.flatMap(runsOf).map(failurePanel),
    withContents(sections),
  ];
}

function cellsView() {
  const rows = all("cells").map((cell) => ({ ...mainRow(cell), ...cell, label: cellLabel(cell) }));
  return [html("h1", {}, "Cells"), quiet("Also those of earlier campaigns."), dataTable("cells", rows, [
    textColumn("Program", "label", (row) => link("cell", cellAddress(row), clipped(row.label, 80))),
    textColumn("Baseline", "baseline_build"), textColumn("Candidate", "candidate_build"),
    metricColumn(), valueColumn("Before", "baseline"), valueColumn("After", "candidate"),
    leading(numberColumn("Ratio", "ratio", ratio)), numberColumn("Interval", "ci_low", (_, row) => interval(row)),
    stateColumn("Verdict", "state"), nameColumn("Culprit", "culprit"),
  ])];
}
