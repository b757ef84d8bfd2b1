// A trace as steps, operators, collectives and idle gaps.

// They add up to a step.
const STEP_PARTS = [
  ["compute_ns", "Compute"], ["exposed_communication_ns", "Exposed communication"], ["copy_ns", "Copies"], ["idle_ns", "Idle"],
];
const GAP_CAUSES = { host: "the host was late", stream: "the stream waited" };
// A column of times that is left out where all are zero.
const timeColumn = (title, key) => ({ ...numberColumn(title, key, duration), value: (row) => row[key] || null });

function makeUp(row, longest) {
  const lines = STEP_PARTS.map(([key, title]) => `${title}: ${duration(row[key])}`);
  return html("span", { class: "make-up", ...withTooltip(`${row.name} ${row.step}`, ...lines) },
    STEP_PARTS.map(([key], index) => html("i", { class: `step-part-${index}`, style: `width:${(100 * row[key]) / longest}%` })));
}

// `sides` are [label, run id]; their bars share one scale.
function stepsTable(key, sides) {
  const rows = sides.flatMap(([label, id]) => ofRun("steps", id).map((row) => ({ ...row, label: sides.length > 1 ? label : null })));
  if (sides.length > 1) rows.forEach((row) => { row.of = null; });
  const longest = Math.max(...rows.map((row) => row.duration_ns), 1);
  const stragglers = new Set(rows.filter((row) => row.is_straggler).map((row) => `rank ${row.rank}${row.label ? ` of ${row.label}` : ""}`));
  return rows.length > 0 && [
    html("div", { class: "controls quiet" }, STEP_PARTS.map(([, title], index) =>
      html("span", {}, html("i", { class: `step-key step-part-${index}` }), title))),
    dataTable(key, rows, [
      textColumn("Build", "label"), numberColumn("Step", "step", String), numberColumn("Rank", "rank"),
      leading(numberColumn("Duration", "duration_ns", duration)),
      leading({ ...numberColumn("Make-up", "idle_ns", (_, row) => makeUp(row, longest)), id: "make-up" }),
      timeColumn("Compute", "compute_ns"), timeColumn("Exposed comm.", "exposed_communication_ns"), timeColumn("Copies", "copy_ns"),
      timeColumn("Idle", "idle_ns"), timeColumn("Host was late", "host_wait_ns"), timeColumn("Stream waited", "stream_wait_ns"),
      { ...nameColumn("Idle mostly in", "idle_in"), style: "name wide" }, textColumn("Set aside", "set_aside"),
    ]),
    stragglers.size > 0 && quiet(`In collectives, the others wait longest for ${[...stragglers].join(" and ")}.`),
    rows.some((row) => !row.is_on_device) && quiet("Without kernels, compute is the host's time in operators, and idle is the rest."),
  ];
}

function operatorTables({ run_id: id, profiler }) {
  const has = (table, key) => ofRun(table, id).some((row) => row[key]);
  const options = [
    has("operators", "name") && ["operators", "name"], has("operators_by_shape", "shapes") && ["operators_by_shape", "shape"],
    has("operators_by_module", "module") && ["operators_by_module", "module"],
  ].filter(Boolean);
  return options.length > 0 && chooser(`${profiler}.operators.by`, "By", options, (table) => dataTable(`${profiler}.${table}`, ofRun(table, id), [
    nameColumn("Name"), proseColumn("Shapes", "shapes"), proseColumn("Types", "types"), proseColumn("Module", "module_path"),
    numberColumn("Calls", "calls"), leading(numberColumn("Total", "total_ns", duration)), numberColumn("Mean", "mean_ns", duration),
    numberColumn("TFLOP/s", "tflops", (value) => (value == null ? "" : number(value))), shareColumn("Share", "percent"),
  ], 10));
}

function stepSections(run) {
  const { run_id: id, profiler } = run;
  const gaps = ofRun("idle_gaps", id).map((row) => ({
    ...row, cause: GAP_CAUSES[row.cause],
    ran: row.host.map((name, index) => `${name} (${duration(row.host_ns[index])})`).join(", "),
  }));
  return [
    section("Steps", stepsTable(`${profiler}.steps`, [[run.build, id]])),
    section("Operators", operatorTables(run)),
    section("Collectives", dataTable(`${profiler}.collectives`, ofRun("collectives", id), [
      nameColumn("Name"), proseColumn("Group", "process_group"), numberColumn("Ranks", "ranks"), numberColumn("Calls", "calls"),
      leading(numberColumn("Total", "total_ns", duration)), leading(numberColumn("Waiting", "wait_ns", duration)),
      shareColumn("Share waiting", "wait_percent"), numberColumn("Straggler", "straggler"), numberColumn("Waiting for it", "straggler_ns", duration),
    ])),
    section("Longest idle gaps", dataTable(`${profiler}.gaps`, gaps, [
      numberColumn("Gap", "duration_ns", duration), numberColumn("Rank", "rank"), numberColumn("Step", "step", (step) => step),
      textColumn("Cause", "cause"), leading(proseColumn("On the host", "ran")),
    ], 5)),
  ];
}
