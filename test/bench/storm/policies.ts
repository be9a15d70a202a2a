/** One run: the trials of some rows, on the same server, one after another. Rows share the baselines that they have in common. */
import { cpus } from 'node:os';
import { MongoClient } from 'mongodb';
import { fillHelpdesk, scanRate, search } from '../../../functions/local/demo/helpdesk.js';
import { startMongod } from '../../../functions/local/mongod.js';
import { median } from '../../support/statistics.js';
import { FLOODS } from './archive.js';
import { runFloods } from './flood.js';
import { runPoints } from './points.js';
import { ROWS } from './targets.js';
import { runTrial } from './trial.js';

/** The warm-up goes to posting jobs, opening connections and compiling the consumers' code. */
const SWEEP = { limits: [2, 3, 4, 8], seconds: 35, warmUpSeconds: 15 };

const OBSERVE = 'mode: observe';
const SIX = { a: '', b: '', c: '', d: '', low1: 'priority: low', low2: 'priority: low' };
const LIGHT = { kind: 'light', jobs: 10_000, untilCeiling: true };

/** The storm's trials, which start from idle buckets. */
const stormsWith = (bestLimit) => ({
  fixed: { top: OBSERVE, concurrency: bestLimit },
  storm: {},
  six: { buckets: SIX },
  lightUnprotected: { ...LIGHT, top: OBSERVE },
  light: { ...LIGHT, known: true },
});

/** The busy bucket's trials. */
const floodsWith = (bestLimit) => ({
  ...Object.fromEntries(
    Object.keys(FLOODS).flatMap((kind) => [
      [`${kind}Hindsight`, { kind, top: OBSERVE, hindsightLimit: bestLimit }],
      [kind, { kind }],
      [`${kind}High`, { kind, priority: 'high' }],
    ]),
  ),
  tenAtOnce: { kind: 'read', jobsAtOnce: 10 },
  unprotected: { kind: 'read', top: OBSERVE, limitSeconds: 60 },
  gate: { kind: 'read', top: OBSERVE, deprioritise: true },
  gateAndOurs: { kind: 'read', deprioritise: true },
});

/** Heavy commands a second, with one on each core. */
async function rateOf(heavy) {
  const each = 30;
  const startedAt = Date.now();
  await Promise.all(
    cpus().map(async () => {
      for (let time = 0; time < each; time++) await heavy();
    }),
  );
  return (each * cpus().length * 1000) / (Date.now() - startedAt);
}

async function sweepLimits(mongod, common, tickets) {
  const sweep = [];
  const plenty = Math.round(2 * SWEEP.seconds * (await scanRate(tickets, 2)));
  for (const limit of SWEEP.limits) {
    const trial = { ...common, top: OBSERVE, concurrency: limit, jobs: plenty, limitSeconds: SWEEP.seconds };
    const [warm, ...measured] = (await runTrial(mongod, trial)).timeline.slice(SWEEP.warmUpSeconds / 5 - 1);
    const jobsPerSecond = (measured.at(-1).done - warm.done) / (5 * measured.length);
    sweep.push({ limit, p99Millis: median(measured.map(({ p99Millis }) => p99Millis)), jobsPerSecond });
  }
  return sweep;
}

/** The lowest foreground p99 among the limits that come within a tenth of the best throughput. */
function bestOf(sweep) {
  const fastest = Math.max(...sweep.map(({ jobsPerSecond }) => jobsPerSecond));
  return sweep
    .filter(({ jobsPerSecond }) => jobsPerSecond >= 0.9 * fastest)
    .sort((one, other) => one.p99Millis - other.p99Millis)[0];
}

/** Yields the run so far after each trial. */
export async function* runRows(series: string, options) {
  const { rows, seconds, floodSeconds, mongodPriority, metricDelaySeconds, updateDelaySeconds } = options;
  // The second flood follows the first on its stack.
  const trials = new Set(rows.flatMap((name) => [ROWS[name].baseline, name === 'again' ? 'read' : name]));
  // It may leave the machine in any state.
  if (trials.delete('unprotected')) trials.add('unprotected');
  const mongod = await startMongod({ series, lowPriority: mongodPriority === 'low' });
  const client = new MongoClient(mongod.uri);
  const flush = () => client.db('admin').command({ fsync: 1 });
  try {
    const tickets = await fillHelpdesk(client);
    await flush();
    const common = { metricDelaySeconds, updateDelaySeconds, warm: () => search(tickets) };
    const { version } = await client.db('admin').command({ buildInfo: 1 });

    const sweep = rows.some((name) => name !== 'points') ? await sweepLimits(mongod, common, tickets) : [];
    const { limit: bestLimit, jobsPerSecond = 0 } = bestOf(sweep) ?? {};
    const jobs = Math.round(seconds * jobsPerSecond);
    const machine = { cpu: cpus()[0].model, cores: cpus().length, node: process.version };
    const date = new Date().toISOString();
    const run = { date, machine, series, version, mongodPriority, jobs, sweep, bestLimit, floodJobs: {}, trials: {} };
    console.error(`MongoDB ${version}: ${jobs} scans. Sweep: ${JSON.stringify(sweep)}`);
    const record = (name, { timeline = [], ...figures }) => {
      run.trials[name] = { ...figures, timeline };
      const steps = timeline.map(({ running, cap, pressure }) => `${running}/${cap}@${pressure}`);
      console.error(name, JSON.stringify(figures), steps.join(' '));
    };

    async function flood(name, policy) {
      const { fill, heavy } = FLOODS[policy.kind];
      if (!run.floodJobs[policy.kind]) {
        await fill(client);
        await flush();
        await heavy(client);
        run.floodJobs[policy.kind] = Math.round(floodSeconds * (await rateOf(() => heavy(client))));
      }
      const warm = async () => {
        await heavy(client);
        if (policy.deprioritise)
          await client.db('admin').command({ setParameter: 1, executionControlDeprioritizationGate: true });
      };
      const floods = name === 'read' && rows.includes('again') ? 2 : 1;
      const size = { jobs: run.floodJobs[policy.kind], limitSeconds: 4 * floodSeconds, floods };
      const [first, second] = await runFloods(mongod, { ...common, warm, ...size, ...policy });
      record(name, first);
      if (second) record('again', second);
    }

    async function points() {
      const accounts = client.db('helpdesk').collection('accounts');
      await accounts.insertMany(Array.from({ length: 1000 }, (_, _id) => ({ _id, login: `agent${_id}` })));
      await accounts.createIndex({ login: 1 });
      await flush();
      const countStopped = async () =>
        (await client.db('admin').command({ serverStatus: 1 })).metrics.operation.killedDueToMaxTimeMSExpired;
      const { leashed, free } = await runPoints(mongod, common, countStopped);
      record('pointsFree', free);
      record('points', leashed);
    }

    const [storms, floods] = [stormsWith(bestLimit), floodsWith(bestLimit)];
    async function trial(name) {
      if (name in floods) await flood(name, floods[name]);
      if (name in storms)
        record(name, await runTrial(mongod, { ...common, jobs, limitSeconds: 4 * seconds, ...storms[name] }));
      if (name === 'points') await points();
    }

    const failures = {};
    for (const name of trials) {
      await trial(name).catch((error) => {
        console.error(`${name} failed:`, error);
        Object.assign(run, { failures: Object.assign(failures, { [name]: error.message }) });
      });
      yield run;
    }
  } finally {
    await client.close();
    await mongod.stop();
  }
}
