// What the report opens on: regressions by event, the flakiest series, and gaps in the data.

function showOverview(parent, table) {
  const newest = index.series
    .map((series) => series.time ?? "")
    .sort()
    .at(-1);
  const about = [
    count(index.series.length, "series", "series"),
    newest && `newest run ${minute(newest)} UTC`,
  ];
  const toSearch = html("button", { class: "plain", onclick: () => table.search.focus() }, "Find a series");
  fill(
    parent,
    html("h1", {}, "logscan report ", html("span", { class: "dim" }, index.scope)),
    html("p", { class: "dim" }, about.filter(Boolean).join(" · "), " · ", toSearch),
    regressions(),
    flakiest(),
    gaps(),
    table.node,
    html("footer", { class: "dim" }, `Written ${minute(index.written)} UTC by logscan ${index.version}.`),
  );
}

function finding({ series: position, figure, note, job }) {
  const series = index.series[position];
  return html(
    "li",
    { class: "finding" },
    html("a", { href: address(series, job) }, seriesName(series)),
    sparkline(series),
    html("b", {}, figure),
    html("span", { class: "dim" }, note),
  );
}

function card(tone, title, ...children) {
  return html("li", { class: `card edged-${tone}` }, title && html("h3", {}, title), children);
}

/** Too little data is never good news. */
function nothingFound(text) {
  const judged = index.series.some((series) => series.verdict !== "insufficient");
  return html("p", { class: "dim" }, judged ? text : "Too few runs to tell.");
}

function regressions() {
  const { events, newest, leftOut } = index;
  const event = ({ title, when, undone, facts, findings }) => {
    const aside = [when && `${when} UTC`, undone && "since undone"].filter(Boolean).join(", ");
    const heading = [title, html("span", { class: "dim" }, aside)];
    return card(undone ? "dim" : "bad", heading, showFirst(4, findings, finding), factList(facts));
  };
  const young =
    newest.length > 0 && card("warn", "The newest run looks wrong", showFirst(4, newest, finding));
  return section(
    "Regressions",
    events.length ? showFirst(3, events, event) : nothingFound("No lasting regression to act on."),
    young && html("ul", {}, young),
    leftOut && html("p", { class: "dim" }, `Not listed: ${leftOut}.`),
  );
}

function flakiest() {
  const list = html("ul", {}, card("warn", null, showFirst(5, index.flaky, finding)));
  return section("Flakiest series", index.flaky.length ? list : nothingFound("No series is flaky."));
}

function gaps() {
  const job = ([id, about]) =>
    html("li", { class: "marked" }, cell(id), html("span", { class: "dim" }, about));
  const gap = ({ title, series, jobs }) =>
    card(
      "dim",
      title,
      jobs.length ? showFirst(3, jobs, job) : showFirst(3, series, (at) => finding({ series: at })),
    );
  const none = nothingFound("No job without results, stopped series or long silence found.");
  return section("Gaps in the data", index.gaps.length ? showFirst(3, index.gaps, gap) : none);
}
