// A suite: all of its benchmarks, and one of them with its figures, culprit and history.

function benchmarkFigures({ run_id: id, profiler }) {
  const rows = ofRun("benchmark_figures", id).map((row) => ({ ...row, status: row.status === "ok" ? null : row.status }));
  return dataTable(`${profiler}.benchmarks`, rows, [
    nameColumn("Benchmark"), metricColumn(),
    leading(valueColumn("Median", "median")), valueColumn("Mean", "mean"), valueColumn("Min", "min"), valueColumn("Max", "max"),
    numberColumn("Samples", "samples"), stateColumn("Status", "status"), proseColumn("Message", "message"),
  ]);
}

function suiteTable(cell) {
  const rows = suiteLeads(cell);
  const names = nameColumn("Benchmark");
  const short = shortNames(rows.map((row) => row.name), NAME_WIDTH);
  const show = (row) => link("cell", { ...cellAddress(cell), benchmark: row.name }, short.get(row.name));
  return dataTable("benchmarks", rows, [
    { ...names, show }, metricColumn(),
    ...diffColumns(cell).slice(0, -1), stateColumn("Verdict", "state"), nameColumn("Culprit", "culprit"),
  ]);
}

function benchmarkView(cell, rows) {
  const lead = rows.find((row) => row.leads) ?? rows[0];
  const past = where("benchmark_history", "name", lead.name).filter((point) => point.program === cell.program && point.params === cell.params);
  return [
    html("h1", {}, clipped(lead.name, 200)),
    quiet("A benchmark of ", link("cell", cellAddress(cell), cellLabel(cell)), `, ${cell.baseline_build} → ${cell.candidate_build}`),
    verdictPanel({ ...cell, state: lead.state }, lead, []),
    section("Source", sourceSection(cell, [lead, ...rows].find((row) => row.culprit_lines || row.culprit_diff))),
    section("Figures of one iteration", dataTable("figures", rows.map((row) => ({ ...row, of: null })), [
      metricColumn((row) => (row.gates ? html("b", {}, word(row.metric)) : word(row.metric))),
      ...diffColumns(cell), nameColumn("Culprit", "culprit"), noteColumn,
    ])),
    section("History", past.length > 0 && historyLine(past, lead.name)),
  ];
}

const suiteLeads = (cell) => where("benchmark_verdicts", "cell", cell.cell).filter((row) => row.leads);

// In place of a cell's usual view; null for a cell that holds more than a suite.
function suiteView(cell, name) {
  const rows = where("benchmark_verdicts", "cell", cell.cell);
  const own = rows.filter((row) => row.name === name);
  if (own.length) return benchmarkView(cell, own);
  if (where("comparisons", "cell", cell.cell).some((row) => row.scope !== "benchmark")) return null;
  const leads = suiteLeads(cell);
  const builds = [cell.baseline_build, cell.candidate_build];
  const sides = where("pairs", "cell", cell.cell).flatMap((pair) => [[builds[0], pair.baseline], [builds[1], pair.candidate]]);
  return [
    html("h1", {}, cell.section === "apart" && `${builds.join(" → ")}: `, cellLabel(cell)),
    quiet(link("build", { name: builds[0] }, builds[0]), " → ", link("build", { name: builds[1] }, builds[1]),
      !leads.some((row) => row.paired) && leads.some((row) => row.ci_low !== row.ci_high) && " · measured apart, so the intervals allow for drift"),
    html("div", { class: "controls" }, [...groups(leads, (row) => row.state)].map(([state, same]) => html("span", {}, `${count(same.length)} `, badge(state)))),
    section("Benchmarks", suiteTable(cell)),
    section("Findings", findingsList(sides)),
    section("To do it again", html("div", { class: "sides" }, sides.map(([build, id]) => recipe(runAs(id, { ...cell, build }))))),
  ];
}
