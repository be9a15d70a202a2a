/** What the leash costs quick commands: the same point reads from two queues of one bucket, of which one has opted out. */
import { setTimeout as sleep } from 'node:timers/promises';
import { MAIN } from '../../support/deployment.js';
import { round, startRig } from './rig.js';

const CONFIG = `${MAIN}buckets:
  points: {concurrency: 2, queues: [points_leashed, {name: points_free, leash: false}]}`;

const JOBS_A_TURN = 300;

/** This order cancels a steady drift of the machine. */
const ROUND = ['leashed', 'free', 'free', 'leashed', 'free', 'leashed', 'leashed', 'free'];

/** They take many turns, so that the machine's swings meet both alike. The first two warm up. */
const TURNS = ['leashed', 'free', ...Array(4).fill(ROUND).flat()];

/** `countStopped` asks the server how many commands have outlasted their time limit. */
export async function runPoints(mongod, policy, countStopped) {
  const seen = { done: 0, tableCalls: 0 };
  const intercept = ({ caller, service }) =>
    void (caller === 'consumer' && service === 'dynamodb' && seen.tableCalls++);
  const rig = await startRig(
    mongod,
    CONFIG,
    { ...policy, intercept },
    ({ outcome }) => outcome === 'done' && seen.done++,
  );
  const nothing = { jobs: 0, millis: 0, tableCalls: 0, stoppedReads: 0 };
  const sums = { leashed: { ...nothing }, free: { ...nothing } };
  try {
    for (const [turn, name] of TURNS.entries()) {
      const stoppedBefore = await countStopped();
      Object.assign(seen, { done: 0, tableCalls: 0 });
      const startedAt = Date.now();
      await rig.client.enqueueMany(`points_${name}`, Array(JOBS_A_TURN).fill(null));
      while (seen.done < JOBS_A_TURN && Date.now() - startedAt < 120_000) await sleep(10);
      if (turn < 2) continue;
      sums[name].jobs += seen.done;
      sums[name].millis += Date.now() - startedAt;
      sums[name].tableCalls += seen.tableCalls;
      sums[name].stoppedReads += (await countStopped()) - stoppedBefore;
    }
  } finally {
    await rig.stop();
  }
  const figures = ({ jobs, millis, tableCalls, stoppedReads }) => ({
    jobsPerSecond: round((1000 * jobs) / millis),
    tableCallsPerJob: tableCalls / jobs,
    stoppedReads,
  });
  return { leashed: figures(sums.leashed), free: figures(sums.free) };
}
