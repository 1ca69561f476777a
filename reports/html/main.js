// Shows the overview, or the series that the address names.

const overview = document.getElementById("overview");
const seriesPage = document.getElementById("series");
const table = new SeriesTable(index.series);
let chart = null;
let leftAt = { scroll: 0, focus: null };

async function route() {
  const hash = location.hash;
  const wanted = new URLSearchParams(hash.slice(1));
  const row = index.series.find((series) => series.id === wanted.get("series"));
  const series = row && (await loadSeries(row));
  if (hash !== location.hash) return;
  if (!overview.hidden) leftAt = { scroll: scrollY, focus: document.activeElement };
  overview.hidden = Boolean(series);
  seriesPage.hidden = !series;
  overview.querySelector(".missing").hidden = Boolean(series) || !wanted.has("series");
  document.title = printable(series ? `${series.model} ${series.metric}` : `logscan report ${index.scope}`);
  chart = series && showSeries(seriesPage, series, wanted.get("job"), table.order);
  (series ? chart.node : leftAt.focus)?.focus({ preventScroll: true });
  scrollTo(0, series ? 0 : leftAt.scroll);
}

showOverview(overview, table);
overview.prepend(html("p", { class: "missing warn" }, "The series in this link is not in this report."));
history.scrollRestoration = "manual";
addEventListener("hashchange", route);
addEventListener("resize", () => chart?.draw());
addEventListener("keydown", (event) => {
  if (chart && event.key === "Escape") {
    location.hash = "";
  } else if (!chart && event.key === "/" && event.target !== table.search) {
    event.preventDefault();
    table.search.focus();
  }
});
route();
