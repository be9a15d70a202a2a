/** What the trials must achieve. */
import { median } from '../../support/statistics.js';

export const NEVER = Number.POSITIVE_INFINITY;

/** Noise can make a sweep choose too high a limit, which would flatter us. This takes its lowest p99, at any pace. */
function overSweep({ timeline }, { sweep }) {
  const p99s = (rows) => rows.map(({ p99Millis }) => p99Millis);
  return median(p99s(timeline.slice(60 / 5))) / Math.min(...p99s(sweep));
}

const ratioOf = (field) => (ours, baseline) => (ours[field] ?? NEVER) / baseline[field];

const laterAtCeiling = (ours, unprotected) => (ours.ceilingSeconds ?? NEVER) - unprotected.ceilingSeconds;

/** What is measured, the trials that it needs, the figure (of those trials and their run), and its bound. */
export const STORM_TARGETS = [
  ['unprotected p99 ÷ ours, whole run', ['unprotected', 'product'], ratioOf('p99Millis'), '≥', 5],
  ['our p99 ÷ best fixed, after the first minute', ['product', 'fixed'], ratioOf('lateP99Millis'), '≤', 3],
  ["the same, ÷ the sweep's lowest p99", ['product'], overSweep, '≤', 3],
  ['our time to drain ÷ best fixed', ['product', 'fixed'], ratioOf('drainSeconds'), '≤', 1.25],
  ['deferrals per job', ['product'], (a) => a.deferralsPerJob, '≤', 3],
  ['dead letters', ['product'], (a) => a.dead, '≤', 0],
  ['wait of a `uses: []` bucket, p99 in seconds', ['product'], (a) => a.emailWaitP99Millis / 1000, '≤', 2],
  ['our p99 ÷ best fixed, whole run', ['product', 'fixed'], ratioOf('p99Millis'), '≤', 1.5],
] as const;

const slowSeconds = (ours, baseline) =>
  ours.worstReadMillisBySecond.filter((millis) => millis > 5 * baseline.p99Millis).length;

function floodTargets(first) {
  const again = `${first}Again`;
  const ofBoth = (label, name, drain) => [
    [
      `${label}: neighbours' median wait − hindsight's, s`,
      [name, 'hindsight'],
      (a, b) => a.neighbourWait.median - b.neighbourWait.median,
      '≤',
      2,
    ],
    [`${label}: neighbours' wait, p99 in s`, [name], (a) => a.neighbourWait.p99, '≤', 15],
    [`${label}: time to drain ÷ hindsight`, [name, 'hindsight'], ratioOf('drainSeconds'), '≤', drain],
    [`${label}: moves and deferrals a job`, [name], (a) => a.deferralsPerJob, '≤', 1.5],
    [`${label}: jobs dead, and queues wrongly blamed`, [name], (a) => a.dead + a.wronglyBlamed, '≤', 0],
  ];
  const [one, two] = ['first flood', 'second flood'];
  return [
    [`${one}: seconds to name the culprit`, [first], (a) => a.namedSeconds ?? NEVER, '≤', 15],
    [`${one}: seconds with a read over 5 × hindsight's p99`, [first, 'hindsight'], slowSeconds, '≤', 12],
    [`${one}: p99 after 30 s ÷ hindsight`, [first, 'hindsight'], ratioOf('after30P99Millis'), '≤', 2],
    ...ofBoth(one, first, 1.4),
    [`${two}: p99 ÷ hindsight, whole run`, [again, 'hindsight'], ratioOf('p99Millis'), '≤', 2],
    ...ofBoth(two, again, 1.2),
  ];
}

export const FLOOD_TARGETS = {
  'normal priority': floodTargets('flood'),
  'high priority': floodTargets('floodHigh'),
};

export const QUARANTINE_TARGETS = [
  ['six buckets: p99 after 30 s ÷ best fixed', ['sixQuarantined', 'fixed'], ratioOf('after30P99Millis'), '≤', 2.5],
  ['six buckets: time to drain ÷ best fixed', ['sixQuarantined', 'fixed'], ratioOf('drainSeconds'), '≤', 1.25],
  ['unknown queue: p99 after 1 min ÷ best fixed', ['unknownQueue', 'fixed'], ratioOf('lateP99Millis'), '≤', 3],
  ['unknown queue: time to drain ÷ best fixed', ['unknownQueue', 'fixed'], ratioOf('drainSeconds'), '≤', 1.25],
  ['known light queue: deferrals', ['lightKnown'], (a) => a.deferrals, '≤', 0],
  ['known light queue: seconds later at the ceiling', ['lightKnown', 'lightUnprotected'], laterAtCeiling, '≤', 20],
];
