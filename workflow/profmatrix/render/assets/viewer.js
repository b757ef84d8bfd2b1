// The timeline viewer: one or more runs on one scale, with zoom, pan, search and a marked span.

// The address keeps `from` and `to` (ns), how far `down` the lanes are scrolled, `find`, the marked
// `span` with the run it is `in`, and the `shift` of the upper run (ns, or "match" to line it up
// with the marked span). A viewer that shares its page has a `prefix` to those keys.
function timelineViewer(timelines, titles, prefix = "") {
  const wanted = Object.fromEntries(["from", "to", "down", "find", "span", "in", "shift"].map((key) => [key, setting(prefix + key)]));
  const length = Math.max(...timelines.map((timeline) => timeline.length), 1);
  const lanes = timelines.flatMap((timeline) => timeline.lanes);
  const { headings, height } = stackLanes(timelines, titles);
  const timelineOf = (run) => timelines.find((timeline) => timeline.run === run) ?? timelines.at(-1);
  const view = {
    from: 0, to: length, left: 130, width: 0,
    x: (time) => view.left + ((time - view.from) * (view.width - view.left)) / (view.to - view.from),
    time: (x) => view.from + ((x - view.left) * (view.to - view.from)) / (view.width - view.left),
    extent: (bar) => {
      const left = Math.max(view.x(bar.start), view.left);
      return [left, Math.max(Math.min(view.x(bar.start + bar.length), view.width), left + 1)];
    },
  };
  let marked = timelineOf(wanted.in).barOf(wanted.span);
  let shift = 0;
  let hovered, names, found, frame, saving;

  const ruler = svg("svg", { class: "timeline ruler", height: 22, "aria-hidden": true });
  const picture = svg("g");
  const marks = svg("g");
  const plot = svg("svg", { class: "timeline plot", height }, picture, marks);
  const scroller = html("div", {
    class: "lanes", tabindex: 0, role: "application", onscroll: changed, onkeydown,
    "aria-label": "Timeline. Plus and minus zoom, left and right pan, N and P step through spans.",
  }, plot);
  const details = html("div", { class: "marked-span", "aria-live": "polite" });
  const matches = html("span", { class: "quiet" });
  const shifted = html("span", { class: "quiet" });
  const search = html("input", {
    type: "search", value: wanted.find, placeholder: "Find spans", "aria-label": "Find spans",
    oninput: () => { find(); changed(); },
    onkeydown: (event) => event.key === "Enter" && step(event.shiftKey ? -1 : 1),
  });

  function find() {
    const text = search.value.toLowerCase();
    names = text && new Set(timelines.flatMap(({ texts }) => texts.filter((name) => name.toLowerCase().includes(text))));
    found = lanes.flatMap((lane) => lane.bars.filter((bar) => bar.id != null && (!names || names.has(bar.name))));
    found.sort((a, b) => a.start - b.start);
    replace(matches, names && `${count(found.length)} found`,
      names && timelines.some(({ merged }) => merged) && " among the exact spans");
  }

  function step(direction) {
    const index = found.indexOf(marked);
    if (found.length) reveal(found.at(index < 0 ? Math.min(direction, 0) : (index + direction) % found.length));
  }

  function show(from, span) {
    span = Math.min(Math.max(span, Math.min(10, length)), length);
    view.from = Math.min(Math.max(from, 0), length - span);
    view.to = view.from + span;
    changed();
  }

  function zoom(factor, about = (view.from + view.to) / 2) {
    show(about - (about - view.from) * factor, (view.to - view.from) * factor);
  }

  const pan = (share) => show(view.from + (view.to - view.from) * share, view.to - view.from);
  const scrollTo = (bar) => { scroller.scrollTop = barTop(bar) - scroller.clientHeight / 2; };

  function reveal(bar) {
    mark(bar);
    const launch = timelineOf(bar.run).spans.get(bar.launch);
    const start = launch && bar.start - launch.start < 10 * bar.length ? Math.min(launch.start, bar.start) : bar.start;
    const span = Math.max(bar.start + bar.length - start, 20);
    show(start - span, 3 * span);
    scrollTo(bar);
  }

  function shiftUpper(ns) {
    shift = ns;
    for (const timeline of timelines) {
      const own = timeline === timelines[0] ? ns : 0;
      for (const lane of timeline.lanes) for (const bar of lane.bars) bar.start = bar.time + own;
    }
    replace(shifted, ns ? `${titles[0]} is moved by ${signed(ns, "ns")}` : "");
  }

  function lineUp(bar) {
    const own = timelineOf(bar.run);
    const other = timelines.find((timeline) => timeline !== own);
    const twin = other && counterpart(bar, own, other);
    if (twin) shiftUpper(own === timelines[0] ? twin.time - bar.time : bar.time - twin.time);
    reveal(bar);
  }

  function showAll() {
    shiftUpper(0);
    show(0, length);
  }

  function mark(bar) {
    marked = bar;
    const partner = bar && timelineOf(bar.run).partner(bar);
    const [title, ...lines] = bar ? describe(bar) : [];
    replace(details, !bar ? quiet("Choose a span to mark it.") : [
      html("div", { class: "name" }, longName(title)),
      quiet([titles[timelines.indexOf(timelineOf(bar.run))], bar.lane.group, bar.lane.label, ...lines].filter(Boolean).join(" · ")),
      html("div", { class: "controls" },
        partner && button(`${bar.launch == null ? "Launched" : "Launched by"} ${shortName(partner.name, 40)}`, () => reveal(partner)),
        timelines.length > 1 && bar.id != null && button("Line up both runs here", () => lineUp(bar))),
    ]);
  }

  function changed() {
    redraw();
    clearTimeout(saving);
    saving = setTimeout(save, 150);
  }

  function save() {
    if (!plot.isConnected || !isShown()) return;
    const edge = (ns) => (view.to - view.from >= length && !marked ? null : Math.round(ns * 100) / 100);
    const state = {
      from: edge(view.from),
      to: edge(view.to),
      down: Math.round(scroller.scrollTop) || null,
      find: search.value,
      shift: shift || null,
      span: marked && timelineOf(marked.run).keyOf(marked),
      in: timelines.length > 1 ? marked?.run : null,
    };
    remember(Object.fromEntries(Object.entries(state).map(([key, value]) => [prefix + key, value])));
  }

  function redraw() {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
  }

  function draw() {
    if (!view.width) return;
    const inSight = (top, extent) => top + extent > scroller.scrollTop - 200 && top < scroller.scrollTop + scroller.clientHeight + 200;
    const shown = lanes.filter((lane) => inSight(lane.top, lane.rows * lane.pitch));
    const bands = headings.filter(({ y }) => inSight(y, 20));
    const times = ticks(view.from, view.to, Math.max((view.width - view.left) / 110, 4), 1);
    replace(ruler, axisLabels(view, times));
    replace(picture,
      svg("path", { class: "grid", d: times.map((time) => `M${view.x(time)} 0V${height}`).join("") }),
      bands.map(({ y, text, isWarps }) => [
        svg("rect", { class: "band", y, width: view.width, height: 19 }),
        svg("text", { class: "group", x: 8, y: y + 13 }, text),
        isWarps && svg("text", { class: "legend", x: view.width - 24, y: y + 13 },
          svg("tspan", { class: "c0" }, "■"), " ns  ", svg("tspan", { class: "c1" }, "■"), " cycles"),
      ]),
      shown.map((lane) => svg("text", { x: 8, y: lane.top + 10 }, clipped(lane.label, Math.floor(view.left / 7.2)))),
      svg("g", { class: "bars", "font-size": 10 }, shown.map((lane) => laneShapes(lane, view, (bar) => !names || names.has(bar.name)))));
    drawMarks();
  }

  function drawMarks() {
    const outline = (bar, style) => {
      const [left, right] = view.extent(bar);
      if (bar.start > view.to || bar.start + bar.length < view.from) return null;
      return svg("rect", { class: style, "data-span": bar.id, x: left, y: barTop(bar), width: right - left, height: bar.lane.pitch - 2 });
    };
    const end = (bar) => `${Math.min(Math.max(view.x(bar.start), view.left), view.width)} ${barTop(bar) + 7}`;
    replace(marks, [[hovered, "hovered"], [marked, "marked"]].map(([bar, style]) => {
      const partner = bar && timelineOf(bar.run).partner(bar);
      return bar && [
        partner && [svg("path", { class: "launch", d: `M${end(partner)}L${end(bar)}` }), outline(partner, "partner")],
        outline(bar, style),
      ];
    }));
  }

  function place(event) {
    const box = plot.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  }

  function barAt(event) {
    const [x, y] = place(event);
    const lane = lanes.find(({ top, rows, pitch }) => y >= top && y < top + rows * pitch);
    if (!lane || x < view.left) return undefined;
    const row = Math.floor((y - lane.top) / lane.pitch);
    const near = (slack) => {
      const [from, to] = [view.time(x - slack), view.time(x + slack)];
      return lane.bars.findLast((bar) => bar.row === row && bar.start <= to && bar.start + bar.length >= from);
    };
    return near(0) ?? near(3);
  }

  function onkeydown(event) {
    const action = {
      "+": () => zoom(0.5), "=": () => zoom(0.5), "-": () => zoom(2), 0: showAll,
      ArrowLeft: () => pan(-0.2), ArrowRight: () => pan(0.2), n: () => step(1), p: () => step(-1),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  const pointers = new Map();
  let dragged = 0;
  const release = (event) => pointers.delete(event.pointerId);
  filled(plot, {
    onwheel: (event) => {
      // A plain wheel must still scroll a page or lanes that do not fit.
      const zooms = event.ctrlKey || event.metaKey || (!prefix && scroller.scrollHeight <= scroller.clientHeight + 8);
      if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / view.width);
      else if (zooms) zoom(Math.exp(Math.max(Math.min(event.deltaY / 200, 1), -1)), view.time(place(event)[0]));
      else return;
      event.preventDefault();
    },
    onpointerdown: (event) => {
      plot.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, place(event)[0]);
      dragged = 0;
    },
    onpointermove: (event) => {
      if (!pointers.has(event.pointerId)) {
        hovered = barAt(event);
        if (hovered) showTooltip(event, ...describe(hovered));
        else hideTooltip();
        return drawMarks();
      }
      const [before, now] = [pointers.get(event.pointerId), place(event)[0]];
      const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
      pointers.set(event.pointerId, now);
      dragged += Math.abs(now - before);
      if (other == null) pan((before - now) / (view.width - view.left));
      else zoom((Math.abs(before - other) + 1) / (Math.abs(now - other) + 1), view.time(other));
    },
    onpointerup: (event) => {
      release(event);
      if (dragged > 4) return;
      mark(barAt(event));
      changed();
    },
    onpointercancel: release,
    onpointerleave: () => {
      hovered = undefined;
      hideTooltip();
      drawMarks();
    },
    ondblclick: () => marked && reveal(marked),
  }, []);

  shiftUpper(Number(wanted.shift) || 0);
  find();
  mark(marked);
  fitted(scroller, (width) => {
    const isFirst = !view.width;
    [view.width, view.left] = [width, width < 600 ? 92 : 130];
    if (isFirst && marked) (wanted.shift === "match" ? lineUp : reveal)(marked);
    if (isFirst && Number(wanted.to) > Number(wanted.from)) show(Number(wanted.from), wanted.to - wanted.from);
    if (isFirst && wanted.down) scroller.scrollTop = Number(wanted.down);
    draw();
  });
  return html("div", { class: "viewer" },
    html("div", { class: "controls" },
      search, button("‹", () => step(-1), "Previous span"), button("›", () => step(1), "Next span"), matches,
      html("span", { class: "spacer" }), shifted,
      button("+", () => zoom(0.5), "Zoom in"), button("−", () => zoom(2), "Zoom out"), button("All", showAll, "Show all")),
    html("div", { class: "panel frame" }, ruler, scroller, details),
    timelines.map((timeline, index) => quiet(`${titles[index]}: ${timeline.caption}.`)),
    quiet("Drag to pan; Ctrl and the wheel, a pinch, or + and − to zoom; N and P step through the spans."));
}
