// The report's data, as charted.py, attention.py and contents.py write it and data.js links it up.
// A time is in milliseconds since 1970, and NaN where it is not known.

declare const uPlot: typeof import("uplot");

type Fields = Record<string, string>;
type Fact = [label: string, value: unknown];

interface Job {
  job_id: string;
  commit?: string;
  url?: string;
  files?: string;
  began?: number;
  place?: number; // its commit's time
  fields: Fields; // its branch, machine and other context
}

/** A series as `compare` sees it. Where one replaced another, a Series holds them in turn. */
interface Variant {
  series: Series;
  start: number;
  stop: number;
  label: string;
  fields: Fields;
  mayOmit: string[]; // the names that it may leave unstated
  rank: number; // in the commands' order of its model's series
  inaccurate: [test: Fields, jobs: string[]][]; // where its model failed an accuracy test
}

interface Series {
  id: string;
  model: string;
  metric: string;
  label: string;
  settings: string;
  summary: string | null;
  unit: string | null;
  shownUnit: string | null;
  scale: number; // from `unit` to `shownUnit`
  dimension: string | null;
  unitSize: number;
  direction: "higher" | "lower" | null;
  explanatory: boolean; // such as a compiler counter, which `compare` does not judge
  noise: number | null;
  verdict: string;
  severity: number;
  tone: string;
  states: string[]; // new, stopped, flaky or muted
  failures: string[];
  band: [position: number, level: number, halfWidth: number][] | null;
  changes: Change[];
  variants: Variant[];
  pack: number;
  offset: number; // of its first point in the pack
  length: number;
  values: (number | null)[];
  statuses: (string | null)[];
  jobs: Int32Array;
  times: Float64Array;
  timed: boolean;
  at: Float64Array; // where each point is drawn
  searchText?: string;
}

interface Change {
  series: Series;
  event?: ChangeEvent;
  at: number;
  range: [number, number];
  time: number;
  shape: string;
  kind: string;
  ofStatuses: boolean;
  pct: number | null;
  size: string;
  sizeInFull: string;
  before: number;
  after: number;
  harm: number; // 0 unless it is a regression that stands
  urgent: boolean;
  undone: boolean;
  note: string;
}

interface ChangeEvent {
  id: string;
  number: number;
  title: string;
  stands: boolean;
  new: boolean;
  commits: [string | null, string | null];
  facts: Fact[];
  reruns: Fact[];
  changes: Change[];
  lead: Change;
}

/** A series with its figure, or a job that gave no results. */
interface Row {
  series: Series;
  figure: string | null;
  note: string;
  job?: { text: string; url?: string };
  time?: string;
}

interface Section {
  title: string;
  about: string;
  if_empty: string;
  groups: { title: string; rows: Row[]; days: number[] | null; old: boolean }[];
}

interface Report {
  scope: string;
  metric: string | null;
  where: Fields;
  partial: boolean; // it holds fewer results than `compare` reads
  pairedAcross: string[];
  mayOmit: string[]; // the names that any variant may leave unstated
  written: string;
  version: string;
  leftOut: string;
  whyEmpty: string;
  series: Series[];
  byId: Map<string, Series>;
  packs: Map<number, Series[]>;
  jobs: Job[];
  events: ChangeEvent[];
  sections: Section[];
  span: number[];
  timed: boolean;
}

/** A filter. `ofJobs` says, for each of the report's jobs, whether its context meets it. */
interface Condition {
  name: string;
  values: string[];
  ofJobs: boolean[];
}

interface Axis {
  range: number[];
  time?: boolean;
  scale?: number;
  whole?: boolean;
  format?: (value: number) => string;
  ticks?: [value: number, label: string][]; // the most important first
  size?: number;
}

interface PlotOptions {
  height: number;
  x: Axis;
  y: Axis;
  layers?: Layer[];
  top?: number;
  right?: number;
  paint?: (u: import("uplot")) => void;
}

interface Layer {
  xs: number[];
  ys: number[];
  colour: string;
  width?: number;
  dots?: number;
  dashed?: boolean;
  filled?: boolean;
  alpha?: number;
}
