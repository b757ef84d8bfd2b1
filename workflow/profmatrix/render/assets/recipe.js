// How a run was made, and the shell lines that make it again.

const TMP = "{tmp}";
const MOST_SHARERS = 10;
const jsonEntries = (json) => Object.entries(JSON.parse(json ?? "{}") ?? {});

const withTmp = (text) => (text.includes(TMP) ? text.split(TMP).map((part) => part && shellWord(part)).join('"$tmp"') : shellWord(text));

function shellLines(run, { launcher = [], stdin, prepare, setup, setupFolder }) {
  const environment = jsonEntries(run.environment).map(([name, value]) => withTmp(`${name}=${value}`)).join(" ");
  const words = [...launcher, ...run.command].map(withTmp).join(" ");
  const needsTmp = [run.cwd, run.environment, stdin, prepare, ...launcher, ...run.command].some((text) => text?.includes(TMP));
  return [
    run.commit && `# built from commit ${run.commit}`,
    setupFolder && `cd ${shellWord(setupFolder)}`,
    setup,
    needsTmp && "tmp=$(mktemp -d)",
    run.cwd && `cd ${withTmp(run.cwd)}`,
    // It has the program's environment, and a shell of its own.
    prepare && `(\n${environment && `export ${environment}\n`}${prepare.trimEnd().replaceAll(TMP, "${tmp}")}\n)`,
    [environment && `env ${environment}`, words, stdin && `< ${withTmp(stdin)}`].filter(Boolean).join(" "),
  ].filter(Boolean).join("\n");
}

// `run` is as `runAs` gives it.
function recipe(run) {
  const { launcher, stdin, prepare, setup, setup_folder: setupFolder, tool_command: wrapped, ...details } = JSON.parse(run.details ?? "{}") ?? {};
  const text = (value) => {
    if (Array.isArray(value)) return value.map((item) => (typeof item === "string" ? shellWord(item) : text(item))).join(" ");
    if (typeof value === "number" && !Number.isInteger(value)) return number(value);
    return typeof value === "object" && value !== null ? JSON.stringify(value) : String(value ?? "");
  };
  const buildLabel = (owner) => (owner.commit ? `${owner.build} at ${owner.commit.slice(0, 10)}` : owner.build);
  const sharers = [...new Set(run.owners?.map(buildLabel))].filter((label) => label !== buildLabel(run));
  const isImported = where("builds", "build", run.build)[0]?.kind === "import";
  const facts = [
    ["commit", run.commit && `${run.commit} ${run.subject ?? ""}`],
    ["also the run of", sharers.slice(0, MOST_SHARERS).join(", ") + (sharers.length > MOST_SHARERS ? ", …" : "")],
    ["host", run.host], ["CPU", run.cpu],
    ["devices", [...new Set(ofRun("devices", run.run_id).map((row) => row.name))].filter(Boolean).join(", ")],
    ["profiler", `${run.profiler} ${run.tool_version ?? ""}`], [isImported ? "imported" : "started", run.started_at && `${run.started_at} UTC`],
    ["rounds", run.rounds], ["seed", run.seed], ["exit code", run.exit_code],
    ...Object.entries(details).map(([name, value]) => [name.replaceAll("_", " "), text(value)]),
    ["as profiled", wrapped && html("code", {}, wrapped)],
    ...jsonEntries(run.hashes).map(([name, hash]) => [`hash of ${name}`, html("code", {}, hash)]),
    ["run", html("code", {}, run.run_id)],
  ].filter(([, value]) => value != null && !["", "{}", "[]"].includes(value));
  return html("div", { class: "panel" },
    html("h3", {}, link("run", runAddress(run), `${run.build} · ${run.profiler}`)),
    run.command?.length > 0 && html("pre", { class: "recipe", tabindex: 0 }, shellLines(run, { launcher, stdin, prepare, setup, setupFolder })),
    html("dl", { class: "facts" }, facts.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)])));
}
