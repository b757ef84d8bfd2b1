// A cell's wall time from build to build: where it stepped, its chart, and each commit.

const LINES_A_PAGE = 20;
const stepState = (row) => (row.step === "slower" ? "regressed" : "improved");
const stepSign = (row) => word(stepState(row));
const hashOf = ({ build, commit }) => (commit && !build.includes(commit.slice(0, 7)) ? commit.slice(0, 10) : null);
const dateOf = (row) => row.committed_at ?? (row.created_at && `measured ${row.created_at}`);

function commitLine(row) {
  return [
    html("b", {}, row.build), hashOf(row) && [" ", html("code", {}, hashOf(row))],
    row.subject && `: ${row.subject}`, html("span", { class: "quiet" }, " ", [dateOf(row), row.absence].filter(Boolean).join(" · ")),
  ];
}

// A step after commits that gave no time may be any of them.
function stepPanel(row, index, points) {
  const suspects = points.slice(points.findLastIndex((other, at) => at < index && !other.absence) + 1, index + 1);
  const change = `${row.step === "slower" ? "Slower" : "Faster"} `;
  return html("div", { class: `panel verdict ${stepState(row)}` },
    html("div", { class: "result" }, html("strong", {}, ratio(row.step_ratio)), suspects.length > 1
      ? html("span", {}, change, "from one of these, which did not all build and run", row.range && [": ", html("code", {}, row.range)])
      : html("span", {}, change, "from ", commitLine(row))),
    suspects.length > 1 && suspects.map((suspect) => html("p", {}, commitLine(suspect))));
}

function historyChart(points, title) {
  const placed = points.map((row, x) => ({ ...row, x }));
  const tip = (row) => [row.build, row.commit?.slice(0, 10), row.subject, dateOf(row)].filter(Boolean).join(" · ");
  const series = [...groups(placed.filter((row) => row.ratio != null), (row) => row.series).values()].map((rows) => ({
    label: "wall time ÷ that of the line's first build, with its interval",
    side: "after",
    points: rows.map((row) => ({
      x: row.x,
      y: row.ratio,
      low: row.ci_high == null ? null : row.ci_low,
      high: row.ci_high,
      tip: `${tip(row)} · ${duration(row.value)}`,
      flag: row.step && `${stepSign(row)}${points.length > 8 ? "" : ` ${row.step}`}`,
      state: stepState(row),
    })),
  }));
  // Nightly campaigns give every build one name.
  const isNamed = new Set(points.map((row) => row.build)).size === points.length;
  const label = (row) => (!row.commit || (isNamed && row.build.length <= 11) ? row.build : row.commit.slice(0, 7));
  const x = { title: "build", marks: placed.map((row) => row.x), format: (at) => clipped(label(points[at]), 11) };
  const holes = placed.filter((row) => row.absence).map((row) => ({ x: row.x, label: row.absence, tip: tip(row) }));
  return chart(series, x, { title, format: ratio }, { holes });
}

function historyTable(points, title) {
  const optional = (format) => (value, row) => (value == null ? "" : format(value, row));
  const change = (row) => (row.absence ? badge("failed", row.absence) : row.step && badge(stepState(row), `${row.step} ${ratio(row.step_ratio)}`));
  return dataTable(`history.${title}`, points, [
    textColumn("Build", "build", (row) => clipped(row.build, 40)),
    { title: "Commit", value: hashOf },
    leading({ title: "Step", value: (row) => row.absence ?? row.step, show: change }),
    leading({ ...proseColumn("Subject", "subject"), style: "subject" }), { title: "Date", value: dateOf },
    numberColumn("Ratio", "ratio", optional(ratio)), numberColumn("Interval", "ci_low", (_, row) => (row.ci_low === row.ci_high ? "" : interval(row))),
    numberColumn("Time", "value", optional(duration)),
  ]);
}

function historyLine(points, title, isOpen = true) {
  let last = points.find((row) => row.machine)?.machine; // a commit without a time has none
  const machines = [...groups(points, (row) => (last = row.machine ?? last))];
  if (machines.length > 1) {
    return machines.map(([machine, own]) => [html("h3", {}, machine), historyLine(own, `${title} · ${machine}`, false)]);
  }
  return [
    points.map((row, index) => row.step && stepPanel(row, index, points)),
    historyChart(points, title),
    html("details", { class: "more", open: isOpen }, html("summary", {}, counted(points.length, "build")), historyTable(points, title)),
  ];
}

function historyView() {
  const lines = [...groups(all("history"), cellLabel)];
  const total = all("history")[0]?.lines;
  const pages = Array.from({ length: Math.ceil(lines.length / LINES_A_PAGE) }, (_, page) =>
    [String(page), `${page * LINES_A_PAGE + 1} to ${Math.min((page + 1) * LINES_A_PAGE, lines.length)}`]);
  return lines.length > 0 && [
    html("h1", {}, "History"),
    quiet("From paired ratios, so that a change of machine is no step. Cells with steps come first.",
      total > lines.length && prose(` The report holds ${count(lines.length)} of ${count(total)}; \`profmatrix history\` has all.`)),
    chooser("page", "Cells", pages, (page) => lines.slice(page * LINES_A_PAGE).slice(0, LINES_A_PAGE).map(([title, points], index) =>
      section(title, historyLine(points, title, index === 0)))),
  ];
}
