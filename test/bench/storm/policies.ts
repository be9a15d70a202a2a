/** One run: every policy against the same backlog on the same server, one after another. */
import { cpus } from 'node:os';
import { MongoClient } from 'mongodb';
import { fillHelpdesk, scanRate, search } from '../../../functions/local/demo/helpdesk.js';
import { startMongod } from '../../../functions/local/mongod.js';
import { median } from '../../support/statistics.js';
import { fillArchive, searchArchive } from './archive.js';
import { runFloods } from './flood.js';
import { runTrial } from './trial.js';

/** The warm-up goes to posting jobs, opening connections and compiling the consumers' code. */
const SWEEP = { limits: [2, 3, 4, 8], seconds: 35, warmUpSeconds: 15 };

/** A flood's length, at the pace of one scan on each core with nothing else running. */
const FLOOD_SECONDS = 100;

const OBSERVE = 'mode: observe';
const SIX = { a: '', b: '', c: '', d: '', low1: 'priority: low', low2: 'priority: low' };

/** The storm's, which start from an idle bucket. Each is a function of the best fixed limit. */
export const POLICIES = {
  unprotected: () => ({ top: OBSERVE }),
  fixed: ({ bestLimit }) => ({ top: OBSERVE, concurrency: bestLimit }),
  product: () => ({}),
  unknownQueue: () => ({ quarantine: true }),
  sixQuarantined: () => ({ buckets: SIX, quarantine: true }),
  lightUnprotected: () => ({ top: OBSERVE, kind: 'light', jobs: 10_000, untilCeiling: true }),
  lightKnown: () => ({ kind: 'light', jobs: 10_000, untilCeiling: true, quarantine: true, known: true }),
};

/** The same for the busy bucket. A second flood's figures go under the policy's name and `Again`. */
export const FLOOD_POLICIES = {
  hindsight: ({ bestLimit }) => ({ top: OBSERVE, hindsightLimit: bestLimit }),
  floodUnprotected: () => ({ top: OBSERVE, limitSeconds: 60 }),
  flood: () => ({ floods: 2 }),
  floodHigh: () => ({ floods: 2, priority: 'high' }),
  deprioritised: () => ({ top: OBSERVE, deprioritise: true }),
  floodDeprioritised: () => ({ deprioritise: true }),
};

/** Only MongoDB 8.3 and later can deprioritise long operations. */
const canRun = (policy, series) => !policy.deprioritise || Number(series) >= 8.3;

/** Scans of the archive a second, with one on each core. */
async function archiveRate(client) {
  const scansEach = 30;
  const startedAt = Date.now();
  await Promise.all(
    cpus().map(async () => {
      for (let scan = 0; scan < scansEach; scan++) await searchArchive(client);
    }),
  );
  return (scansEach * cpus().length * 1000) / (Date.now() - startedAt);
}

/** The lowest foreground p99 among the limits that come within a tenth of the best throughput. */
function bestOf(sweep) {
  const fastest = Math.max(...sweep.map(({ jobsPerSecond }) => jobsPerSecond));
  return sweep
    .filter(({ jobsPerSecond }) => jobsPerSecond >= 0.9 * fastest)
    .sort((one, other) => one.p99Millis - other.p99Millis)[0];
}

/** Yields the run so far after each trial. */
export async function* runPolicies(series: string, { only, seconds, metricDelaySeconds, updateDelaySeconds }) {
  const mongod = await startMongod({ series, lowPriority: true });
  const client = new MongoClient(mongod.uri);
  try {
    const tickets = await fillHelpdesk(client);
    await client.db('admin').command({ fsync: 1 });
    const common = { metricDelaySeconds, updateDelaySeconds, warm: () => search(tickets) };
    const { version } = await client.db('admin').command({ buildInfo: 1 });

    const sweep = [];
    const plenty = Math.round(2 * SWEEP.seconds * (await scanRate(tickets, 2)));
    for (const limit of SWEEP.limits) {
      const trial = { ...common, top: OBSERVE, concurrency: limit, jobs: plenty, limitSeconds: SWEEP.seconds };
      const [warm, ...measured] = (await runTrial(mongod, trial)).timeline.slice(SWEEP.warmUpSeconds / 5 - 1);
      const jobsPerSecond = (measured.at(-1).done - warm.done) / (5 * measured.length);
      sweep.push({ limit, p99Millis: median(measured.map(({ p99Millis }) => p99Millis)), jobsPerSecond });
    }
    const { limit: bestLimit, jobsPerSecond } = bestOf(sweep);
    const jobs = Math.round(seconds * jobsPerSecond);
    const machine = { cpu: cpus()[0].model, cores: cpus().length, node: process.version };
    const run = {
      date: new Date().toISOString(),
      machine,
      series,
      version,
      jobs,
      sweep,
      bestLimit,
      floodJobs: undefined,
      trials: {},
    };
    console.error(`MongoDB ${version}: ${jobs} scans. Sweep: ${JSON.stringify(sweep)}`);
    const record = (name, { timeline, ...figures }) => {
      run.trials[name] = { ...figures, timeline };
      const steps = timeline.map(({ running, cap, pressure }) => `${running}/${cap}@${pressure}`);
      console.error(name, JSON.stringify(figures), steps.join(' '));
    };
    for (const name of only.filter((name) => name in POLICIES)) {
      const policy = POLICIES[name]({ bestLimit });
      record(name, await runTrial(mongod, { ...common, jobs, limitSeconds: 4 * seconds, ...policy }));
      yield run;
    }
    for (const name of only.filter((name) => name in FLOOD_POLICIES)) {
      const policy = FLOOD_POLICIES[name]({ bestLimit });
      if (!canRun(policy, series)) continue;
      if (run.floodJobs === undefined) {
        await fillArchive(client);
        await client.db('admin').command({ fsync: 1 });
        run.floodJobs = Math.round(FLOOD_SECONDS * (await archiveRate(client)));
      }
      const warm = async () => {
        await searchArchive(client);
        if (policy.deprioritise)
          await client.db('admin').command({ setParameter: 1, executionControlDeprioritizationGate: true });
      };
      const flood = { ...common, warm, jobs: run.floodJobs, limitSeconds: 4 * FLOOD_SECONDS, ...policy };
      const [first, second] = await runFloods(mongod, flood);
      record(name, first);
      if (second) record(`${name}Again`, second);
      yield run;
    }
  } finally {
    await client.close();
    await mongod.stop();
  }
}
