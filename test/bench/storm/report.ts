/** Runs to Markdown tables. Each ratio is taken within a run, and the tables give the median over the runs. */
import { markdownTable, median } from '../../support/statistics.js';
import { FLOOD_TARGETS, NEVER, QUARANTINE_TARGETS, STORM_TARGETS } from './targets.js';

const STORM_LABELS = {
  unprotected: 'unprotected',
  fixed: 'best fixed limit',
  product: 'queue-router with no quarantine',
  unknownQueue: 'queue-router with a quarantine',
  sixQuarantined: 'queue-router with a quarantine, six buckets',
};

export const FLOOD_LABELS = {
  floodUnprotected: 'unprotected',
  hindsight: 'hindsight',
  flood: 'queue-router, first flood',
  floodAgain: 'queue-router, second flood',
  floodHigh: 'high priority, first flood',
  floodHighAgain: 'high priority, second flood',
  deprioritised: "the server's deprioritisation alone",
  floodDeprioritised: 'the same, with queue-router',
};

const show = (value) =>
  value === undefined
    ? '–'
    : Math.abs(value) === NEVER
      ? 'never'
      : String(Number(value.toPrecision(value < 100 ? 2 : 3)));

function targetCell(runs, [, needs, figure, sign, bound]) {
  const values = runs
    .filter(({ trials }) => needs.every((name) => trials[name]))
    .map((run) => figure(...needs.map((name) => run.trials[name]), run));
  if (values.length === 0) return '–';
  const middle = median(values);
  const met = sign === '≥' ? middle >= bound : middle <= bound;
  const precise = (value) => (value > 0.5 && value < 2 ? value.toFixed(2) : show(value));
  const each = values.length > 1 ? ` (${values.map(precise).join(', ')})` : '';
  return `${met ? precise(middle) : `**${precise(middle)}, missed**`}${each}`;
}

/** A row for each policy that was run. `columns` are headings, each with a function of the medians over the runs. */
function policyTable(title, runs, labels, columns) {
  const rows = Object.entries(labels).flatMap(([name, label]) => {
    const having = runs.filter(({ trials }) => trials[name]);
    if (having.length === 0) return [];
    const of = (figure) => median(having.map(({ trials }) => figure(trials[name]) ?? NEVER));
    const isFixed = name === 'fixed' || name === 'hindsight';
    const limits = isFixed ? ` (${having.map(({ bestLimit }) => bestLimit).join(', ')})` : '';
    return [[label + limits, having.length, ...Object.values(columns).map((cell) => cell(of))]];
  });
  return rows.length === 0 ? [] : markdownTable([title, 'runs', ...Object.keys(columns)], rows);
}

const column =
  (figure, unit = '') =>
  (of) =>
    `${show(of(figure))}${unit}`;

const ENDING_COLUMNS = {
  drain(of) {
    const seconds = of(({ drainSeconds }) => drainSeconds);
    return seconds === NEVER
      ? `stopped at ${Math.round(100 * of(({ doneShare }) => doneShare))}%`
      : `${show(seconds)} s`;
  },
  'moves and deferrals a job': column(({ deferralsPerJob }) => deferralsPerJob),
  dead: column(({ dead }) => dead),
};

const STORM_COLUMNS = {
  'foreground p99': column(({ p99Millis }) => p99Millis, ' ms'),
  'after 1 min': column(({ lateP99Millis }) => lateP99Millis, ' ms'),
  ...ENDING_COLUMNS,
};

const FLOOD_COLUMNS = {
  'foreground p99': column(({ p99Millis }) => p99Millis, ' ms'),
  'after 30 s': column(({ after30P99Millis }) => after30P99Millis, ' ms'),
  "neighbours' median wait": column(({ neighbourWait }) => neighbourWait.median, ' s'),
  'their p99': column(({ neighbourWait }) => neighbourWait.p99, ' s'),
  ...ENDING_COLUMNS,
};

export function report(runs) {
  const versions = [...new Set(runs.map(({ version }) => version))].sort().reverse();
  const of = (version) => runs.filter((run) => run.version === version);
  /** `columns` are headings, each with its runs and targets. All have the same rows. What was not run is left out. */
  const targetTable = (title, columns) => {
    const filled = columns
      .map(([heading, runs, targets]) => ({ heading, cells: targets.map((target) => targetCell(runs, target)) }))
      .filter(({ cells }) => cells.some((cell) => cell !== '–'));
    const rows = columns[0][2]
      .map(([what, , , sign, bound], row) => [what, `${sign} ${bound}`, ...filled.map(({ cells }) => cells[row])])
      .filter((row) => row.slice(2).some((cell) => cell !== '–'));
    return rows.length === 0 ? [] : [markdownTable([title, 'target', ...filled.map(({ heading }) => heading)], rows)];
  };
  const byVersion = (targets) => versions.map((version) => [`MongoDB ${version}`, of(version), targets]);
  const byPriority = (version) => Object.entries(FLOOD_TARGETS).map(([name, targets]) => [name, of(version), targets]);
  const tables = [
    ...versions.flatMap((version) => targetTable(`busy bucket, ${version}`, byPriority(version))),
    ...versions.flatMap((version) => policyTable(`busy bucket, ${version}`, of(version), FLOOD_LABELS, FLOOD_COLUMNS)),
    ...targetTable('storm, with a quarantine', byVersion(QUARANTINE_TARGETS)),
    ...targetTable('storm, with none', byVersion(STORM_TARGETS)),
    ...versions.flatMap((version) => policyTable(`storm, ${version}`, of(version), STORM_LABELS, STORM_COLUMNS)),
  ];
  return `${tables.join('\n\n')}\n`;
}
