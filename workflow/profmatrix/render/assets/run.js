// What one run holds, and the views of a run, a build and all runs.

const KIND_TITLES = {
  kernel: "Kernels", copy: "Copies", alloc: "Allocations", api: "API calls", marker: "Markers",
  syscall: "System calls", libcall: "Library calls", warp: "Warps", function: "Functions",
  step: "Parts of a step", operator: "Operators", collective: "Exposed collectives", host: "Idle, by host code",
};
const kindTitle = (kind) => KIND_TITLES[kind] ?? kind;
const runTitle = (run) => `${run.build} · ${cellLabel(run)} · ${run.profiler}`;
const perSecond = (bytes) => (bytes == null ? MISSING : `${size(bytes)}/s`);

function spanColumn(run, title, key, idKey) {
  return numberColumn(title, key, (ns, row) => hasTimeline(row.run_id) && row[idKey] != null
    ? link("timeline", { run: row.run_id, build: run.owners && run.build, span: row[idKey] }, duration(ns))
    : duration(ns));
}

function spanSections(run) {
  return [...groups(ofRun("span_summaries", run.run_id), (row) => row.kind)].map(([kind, rows]) => {
    const longest = ofRun("longest", run.run_id).filter((row) => row.kind === kind);
    return section(kindTitle(kind),
      dataTable(`${run.profiler}.${kind}`, rows, [
        nameColumn("Name"), textColumn("Device", "device"), numberColumn("Calls", "calls"),
        leading(numberColumn("Total", "total_ns", duration)), numberColumn("Mean", "mean_ns", duration),
        spanColumn(run, "Min", "min_ns", "min_span_id"), spanColumn(run, "Max", "max_ns", "max_span_id"),
        numberColumn("Std dev", "stddev_ns", duration), numberColumn("Bandwidth", "bytes_per_second", perSecond),
        { ...numberColumn("Errors", "errors"), value: (row) => row.errors || null }, shareColumn("Share", "percent"),
        ...(rows.some((row) => (row.all_devices_ns ?? row.total_ns) !== row.total_ns)
          ? [numberColumn("Total, all devices", "all_devices_ns", duration), shareColumn("Share, all devices", "all_devices_percent")] : []),
      ]),
      longest.length > 0 && html("details", { class: "more", open: kind === "kernel" },
        html("summary", {}, `The ${longest.length} longest`),
        dataTable(`${run.profiler}.${kind}.top`, longest, [
          nameColumn("Name"), spanColumn(run, "Duration", "duration_ns", "span_id"), numberColumn("Cycles", "cycles"),
          textColumn("Device", "device"), textColumn("Queue", "queue"), textColumn("Grid", "grid"),
          textColumn("Work-group", "workgroup"), numberColumn("Bytes", "bytes", size),
          textColumn("Thread", "tid"), numberColumn("Call", "call_index"),
        ])));
  });
}

function deviceTables({ run_id: id, profiler }) {
  return [
    dataTable(`${profiler}.busy`, ofRun("device_summaries", id), [
      textColumn("Device", "device"), textColumn("Rank", "rank"), { ...shareColumn("Busy, of elapsed time", "busy_percent"), id: "busy" },
      numberColumn("Elapsed", "elapsed_ns", duration), numberColumn("Kernel time", "kernel_ns", duration),
      numberColumn("Busy time", "busy_ns", duration), numberColumn("Idle time", "idle_ns", duration),
      numberColumn("Kernels", "kernels"), numberColumn("Copies", "copies"),
      numberColumn("Copy bandwidth", "copy_bytes_per_second", perSecond),
      numberColumn("Mean launch delay", "launch_delay_mean_ns", duration),
    ]),
    ofRun("device_summaries", id).length > 0
      && quiet("A device is busy while a kernel or copy runs on it. Its time elapses from the start of the first to the end of the last."),
    dataTable(`${profiler}.sm`, ofRun("sm_summaries", id), [
      numberColumn("SM", "sm"), numberColumn("Warps", "warps"), numberColumn("Cycles", "cycles"),
    ]),
  ];
}

// A finding that several runs have is shown once.
function findingsList(sides) {
  const found = sides.flatMap(([label, id]) => ofRun("findings", id).map((row) => ({ ...row, label })));
  const items = [...groups(found, (row) => `${row.message}\n${row.detail}`).values()].map((rows) => {
    const [row] = rows;
    const builds = sides.length > 1 && ` in ${[...new Set(rows.map(({ label }) => label))].join(" and ")}`;
    const line = [html("b", {}, row.kind.replaceAll("_", " ")), builds, ": ", prose(row.message)];
    return row.detail
      ? html("details", { class: "note" }, html("summary", {}, line), html("pre", {}, row.detail))
      : html("p", { class: "note" }, line);
  });
  const leftOut = sides.reduce((sum, [, id]) => sum + (ofRun("findings", id)[0]?.of ?? 0), 0) - found.length;
  return [items, leftOut > 0 && quiet(`${count(leftOut)} more are in the table findings.`)];
}

function failurePanel(run) {
  const text = ofRun("stderr", run.run_id)[0]?.text;
  return run.status !== "ok" && html("div", { class: "panel failure" },
    html("h3", {}, runTitle(run), " ", badge(run.status)), html("p", {}, prose(run.message)),
    text && html("pre", { tabindex: 0, "aria-label": "stderr" }, text));
}

const noRoomForFlame = () => quiet(prose("This report has no room for it; `profmatrix export --to folded` writes the stacks."));

function ownFlame(id) {
  const side = ["candidate", "baseline"].find((name) => where("flames", name, id).length);
  return side && flameGraph(where("flames", side, id)[0], [], side);
}

async function runSections(run) {
  const { run_id: id, profiler } = run;
  const sides = [[run.build, id]];
  const functions = ofRun("functions", id);
  return [
    failurePanel(run),
    hasTimeline(id)
      ? section(link("timeline", { run: id, build: run.owners && run.build }, "Timeline"), timelineViewer([await loadTimeline(id)], [run.build], `${profiler}.`))
      : ofRun("span_summaries", id).some((row) => row.max_span_id != null) && quiet(prose("This report has no room for this run's timeline; `profmatrix timeline` draws it.")),
    section("What limits each kernel", kernelLimits(sides)),
    stepSections(run),
    section("Benchmarks", benchmarkFigures(run)),
    section("Ranks", rankMaps(sides)),
    section("Devices", deviceTables(run)),
    spanSections(run),
    section("Figures", dataTable(`${profiler}.figures`, ofRun("rounds", id), [
      metricColumn(), valueColumn("Median", "median"),
      valueColumn("Min", "min"), valueColumn("Max", "max"), numberColumn("Rounds", "rounds"),
    ]), roundsChart([sides], run.primary_metric)),
    section(`Functions, by ${word(functions[0]?.metric)}`, dataTable(`${profiler}.functions`, functions, [
      nameColumn("Name"), textColumn("Module", "module", (row) => clipped(row.module?.split("/").at(-1) ?? "", 40)),
      leading(valueColumn("Self", "self")), valueColumn("Inclusive", "inclusive"), numberColumn("Calls", "calls"),
      shareColumn("Share", "percent"),
    ])),
    section("Flame graph", run.has_stacks && (ownFlame(id) ?? noRoomForFlame())),
    section("Heap over time", heapChart(sides)),
    section("Findings", findingsList(sides)),
    section("To do it again", recipe(run)),
  ];
}

async function runView(wanted) {
  const run = runAs(wanted.id, wanted);
  return run && [
    html("h1", {}, runTitle(run)),
    quiet("A run of build ", link("build", { name: run.build }, run.build), "."),
    withContents(await runSections(run)),
  ];
}

function withFigure(entry) {
  const run = runOf(entry.run_id);
  const figures = ofRun("rounds", entry.run_id);
  const figure = figures.find((row) => row.metric === run.primary_metric) ?? figures[0];
  const part = ofRun("span_summaries", entry.run_id)[0] ?? ofRun("functions", entry.run_id)[0];
  return { ...figure, ...entry, label: cellLabel(entry), status: run.status, kernel_ns: run.kernel_ns, name: part?.name, percent: part?.all_devices_percent ?? part?.percent };
}

function runsTable(entries) {
  return dataTable("runs", entries.map(withFigure), [
    textColumn("Program", "label", (row) => link("run", runAddress(row), clipped(row.label, 80))),
    textColumn("Build", "build", (row) => link("build", { name: row.build }, row.build)),
    textColumn("Profiler", "profiler"), stateColumn("Status", "status"),
    metricColumn(), valueColumn("Median", "median"),
    numberColumn("Kernel time", "kernel_ns", (ns) => (ns == null ? "" : duration(ns))),
    nameColumn("Largest part"), numberColumn("Share", "percent", (value) => (value == null ? "" : percent(value))),
  ]);
}

const runsView = () => [html("h1", {}, "Runs"), runsTable(all("build_runs"))];

// A build of one cell shows its runs in full; a larger one shows how its programs scale.
async function buildSections(name) {
  const entries = where("build_runs", "build", name);
  if (groups(entries, cellLabel).size === 1) {
    const parts = await Promise.all(entries.map((entry) => runSections(runAs(entry.run_id, entry))));
    return parts.length === 1 ? withContents(parts[0])
      : parts.map((part, index) => html("article", {}, html("h2", { class: "part" }, entries[index].profiler), part));
  }
  const lines = groups(entries.map(withFigure).filter((row) => row.median != null), (row) => `${row.program} · ${row.profiler}`);
  return [...lines].slice(0, 12).map(([title, rows]) => {
    const points = rows.map((row) => ({ params: paramsOf(row), values: [row.median] }));
    return section(`Scaling of ${title}`, scalingCharts(points[0].params, points, [name], rows[0].metric, rows[0].unit));
  });
}

async function buildView({ name }) {
  const [build] = where("builds", "build", name);
  const origin = build && [`Made by ${build.kind === "campaign" ? `campaign ${build.campaign}` : `profmatrix ${build.kind}`}`,
    `${build.created_at} UTC`, build.commit, build.subject];
  return build && [
    html("h1", {}, `Build ${name}`),
    quiet(origin.filter(Boolean).join(" · ")),
    build.message && html("pre", {}, build.message),
    runsTable(where("build_runs", "build", name)),
    await buildSections(name),
  ];
}
