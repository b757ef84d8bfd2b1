// From the address to its view.

async function timelineView({ run, above, build }) {
  const ids = [...new Set([above, run])].filter((id) => id && hasTimeline(id));
  if (!ids.length) return null;
  const own = runAs(ids.at(-1), { build });
  const titles = ids.map((id) => (id === own?.run_id ? own : runOf(id))?.build ?? "Runs");
  const others = all("runs").filter((other) => other.run_id !== own?.run_id && hasTimeline(other.run_id));
  const onchange = ({ target }) => { location.hash = address("timeline", { run, build, above: target.value }); };
  return [
    html("h1", {}, own ? `Timeline of ${runTitle(own)}` : "Timeline of the runs"),
    own && html("div", { class: "controls" }, link("run", runAddress(own), "Summary of this run"),
      others.length > 0 && html("label", {}, "Above it ", html("select", { onchange }, html("option", { value: "" }, "nothing"),
        others.map((other) => html("option", { value: other.run_id, selected: other.run_id === above }, clipped(runTitle(other), 70)))))),
    timelineViewer(await Promise.all(ids.map(loadTimeline)), titles),
  ];
}

const VIEWS = new Map(Object.entries({
  cell: cellView, cells: cellsView, run: runView, runs: runsView, build: buildView,
  timeline: timelineView, history: historyView,
}));
const overviewTitle = document.title;
const [overview, viewElement, loneBuild] = ["overview", "view", "lone-build"].map((id) => document.getElementById(id));
let visits = 0;

async function contentOf(view, values) {
  if (!VIEWS.has(view) && !loneBuild) return null;
  await loadTables();
  if (!VIEWS.has(view)) return buildSections(all("builds")[0].build);
  return (await VIEWS.get(view)(values)) || [
    html("h1", {}, "Not in this report"),
    html("p", {}, "This address belongs to another report. ", link("", {}, "See the verdicts"), "."),
  ];
}

async function route() {
  const { view, values } = currentAddress();
  const visit = ++visits;
  leavePlace();
  const known = knownPlace();
  const content = known?.content ?? await contentOf(view, values);
  if (visit !== visits) return;
  const isOverview = !VIEWS.has(view);
  hideTooltip();
  replace(viewElement, !isOverview && content);
  if (loneBuild) replace(loneBuild, isOverview && content);
  [overview.hidden, viewElement.hidden] = [!isOverview, isOverview];
  const heading = (isOverview ? overview : viewElement).querySelector("h1");
  document.title = isOverview ? overviewTitle : heading.textContent;
  for (const entry of document.querySelectorAll("header nav a")) {
    entry.ariaCurrent = entry.getAttribute("href") === `#${view}` ? "page" : null;
  }
  if (visit > 1) {
    heading.tabIndex = -1;
    heading.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  if (!known) goToSection();
  enterPlace(known ?? { content: [...((isOverview ? loneBuild : viewElement)?.childNodes ?? [])] });
}

document.querySelector("header nav").hidden = false;
addEventListener("popstate", route);
if (hasBlock("sweeps")) showSweeps();
route();
