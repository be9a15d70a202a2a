/** Runs to Markdown tables. Each ratio is taken within a run, and the tables give the median over the runs. */
import { markdownTable, median } from '../../support/statistics.js';

export const LABELS = {
  unprotected: 'unprotected',
  rule80: '80 free tickets',
  fixed: 'best fixed limit',
  brake: 'brake alone',
  product: 'queue-router',
  idleHigh: 'queue-router, `idleConcurrency: 200`',
  six: 'queue-router, six buckets',
  late: 'queue-router, 30 s and 60 s late',
};

const NEVER = Number.POSITIVE_INFINITY;

/** The highest cap over the lowest, in the first, second or last third of the run. */
function swing({ timeline }, third: number) {
  const caps = timeline.slice((timeline.length * (third - 1)) / 3, (timeline.length * third) / 3).map(({ cap }) => cap);
  return Math.max(...caps) / Math.min(...caps);
}

function lowFinishesLast({ finishedSeconds, drainSeconds }) {
  if (drainSeconds === undefined) return -NEVER;
  const times = (low) =>
    Object.entries<number>(finishedSeconds).flatMap(([name, time]) => (name.startsWith('low') === low ? time : []));
  return Math.min(...times(true)) - Math.max(...times(false));
}

/** Noise can make a sweep choose too high a limit, which would flatter us. This takes its lowest p99, at any pace. */
function overSweep({ timeline }, { sweep }) {
  const p99s = (rows) => rows.map(({ p99Millis }) => p99Millis);
  return median(p99s(timeline.slice(60 / 5))) / Math.min(...p99s(sweep));
}

/** What is measured, the trials that it needs, the figure (of those trials and their run), and its bound. */
const TARGETS = [
  ['unprotected p99 ÷ ours, whole run', ['unprotected', 'product'], (a, b) => a.p99Millis / b.p99Millis, '≥', 5],
  [
    'our p99 ÷ best fixed, after the first minute',
    ['product', 'fixed'],
    (a, b) => a.lateP99Millis / b.lateP99Millis,
    '≤',
    3,
  ],
  ["the same, ÷ the sweep's lowest p99", ['product'], overSweep, '≤', 3],
  [
    'our time to drain ÷ best fixed',
    ['product', 'fixed'],
    (a, b) => (a.drainSeconds ?? NEVER) / b.drainSeconds,
    '≤',
    1.25,
  ],
  ['deferrals per job', ['product'], (a) => a.deferralsPerJob, '≤', 3],
  ['dead letters', ['product'], (a) => a.dead, '≤', 0],
  ['six buckets: unprotected p99 ÷ ours', ['unprotected', 'six'], (a, b) => a.p99Millis / b.p99Millis, '≥', 5],
  [
    'six buckets: time to drain ÷ best fixed',
    ['six', 'fixed'],
    (a, b) => (a.drainSeconds ?? NEVER) / b.drainSeconds,
    '≤',
    1.25,
  ],
  ['six buckets: seconds by which low priority ends last', ['six'], lowFinishesLast, '≥', 0],
  ['light burst: deferrals', ['light'], (a) => a.deferrals, '≤', 0],
  [
    'light burst: seconds later at the ceiling',
    ['light', 'lightUnprotected'],
    (a, b) => (a.ceilingSeconds ?? NEVER) - b.ceilingSeconds,
    '≤',
    90,
  ],
  ['wait of a `uses: []` bucket, p99 in seconds', ['product'], (a) => a.emailWaitP99Millis / 1000, '≤', 2],
  ["30 s and 60 s late: the cap's swing in the last third", ['late'], (a) => swing(a, 3), '≤', 2],
  ["30 s and 60 s late: that swing ÷ the middle third's", ['late'], (a) => swing(a, 3) / swing(a, 2), '≤', 1.25],
  [
    'the further aim: our p99 ÷ best fixed, whole run',
    ['product', 'fixed'],
    (a, b) => a.p99Millis / b.p99Millis,
    '≤',
    1.5,
  ],
] as const;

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
  return `${met ? precise(middle) : `**${precise(middle)}, missed**`} (${values.map(precise).join(', ')})`;
}

function policyRows(runs) {
  return Object.entries(LABELS).flatMap(([name, label]) => {
    const having = runs.filter(({ trials }) => trials[name]);
    const trials = having.map(({ trials }) => trials[name]);
    if (trials.length === 0) return [];
    const of = (field) => median(trials.map((trial) => trial[field] ?? NEVER));
    const drain =
      of('drainSeconds') === NEVER
        ? `stopped at ${Math.round(100 * of('doneShare'))}%`
        : `${show(of('drainSeconds'))} s`;
    const limits = name === 'fixed' ? ` (${having.map(({ bestLimit }) => bestLimit).join(', ')})` : '';
    return [
      [
        label + limits,
        trials.length,
        `${show(of('p99Millis'))} ms`,
        `${show(of('lateP99Millis'))} ms`,
        drain,
        show(of('deferralsPerJob')),
        of('dead'),
      ],
    ];
  });
}

export function report(runs) {
  const versions = [...new Set(runs.map(({ version }) => version))].sort().reverse();
  const of = (version) => runs.filter((run) => run.version === version);
  const targets = markdownTable(
    ['median (each run)', 'target', ...versions.map((version) => `MongoDB ${version}`)],
    TARGETS.map((target) => [
      target[0],
      `${target[3]} ${target[4]}`,
      ...versions.map((version) => targetCell(of(version), target)),
    ]),
  );
  const policies = versions.map((version) =>
    markdownTable(
      [`MongoDB ${version}`, 'runs', 'foreground p99', 'after 1 min', 'drain', 'deferrals per job', 'dead'],
      policyRows(of(version)),
    ),
  );
  return `${[targets, ...policies].join('\n\n')}\n`;
}
