/** A busy deployment into which a heavy queue floods, with the real consumers blaming and the real monitor steering. */
import { defineJob } from '../../functions/client/index.js';
import { listVerdicts } from '../../functions/kernel/routing/verdicts.js';
import { createConsume } from '../../functions/runtime/consumer.js';
import { MAIN } from '../support/deployment.js';
import { quantile } from '../support/statistics.js';
import { createMeteredDatabase } from './metered-database.js';
import { createWorld } from './world.js';

export const SCAN = { scanMillis: 140 };
export const SHORT_SCAN = { scanMillis: 14 };
export const LIGHT = { reads: 1, waitMillis: 1000 };
export const FIFTY_READS = { reads: 50 };

export const BUCKETS = `
  slow: { concurrency: 200 }
  work: { concurrency: 200, queues: [neighbour, victim, export, report] }`;

/**
 * A payload says what its job does: `waitMillis` elsewhere, then `reads` point reads (`on` a signal), then a scan of about
 * `scanMillis`. It may give its `tenant`. `secondary()` is the pressure there, if that is not the primary's.
 * `outside()` is pressure that no job causes.
 */
export function createFlood({
  knee = 2,
  tickets = true,
  pool = undefined,
  secondary = undefined,
  outside = () => 0,
  top = 'quarantine: slow',
  buckets = BUCKETS,
  ...options
} = {}) {
  let database;
  /** Each job that has ended. */
  const runs = [];
  /** The queue of each that has started. */
  const starts = [];
  const world = createWorld(`${MAIN}${top}\nbuckets:${buckets}`, {
    ...options,
    createConsume: (parts) => (options.createConsume ?? createConsume)({ ...parts, databases: database.inProcess() }),
    probe() {
      const observation = { pressure: database.sample() + outside(), why: 'the model' };
      return {
        read: observation,
        write: observation,
        secondary: { ...observation, pressure: secondary?.() ?? observation.pressure },
      };
    },
    handlers({ clock, random }) {
      database = createMeteredDatabase(clock, random, { knee, tickets, pool });
      const run = async (
        { waitMillis = 0, reads = 0, scanMillis = 0, on, ownClient = false, isKilled, sentAt },
        job,
      ) => {
        const startedAt = clock.seconds();
        starts.push(job.queue);
        if (waitMillis > 0) await clock.sleep(waitMillis * (0.9 + 0.2 * random()));
        const client = await (ownClient ? database.ownClient() : job.mongo());
        for (let read = 0; read < reads; read++) await client.read(on);
        if (isKilled) await client.killed();
        if (scanMillis > 0) await client.work(scanMillis * (0.8 + 0.4 * random()));
        const { queue, bucket, tenant } = job;
        runs.push({ queue, bucket, tenant, sentAt, waitSeconds: startedAt - sentAt, endedAt: clock.seconds() });
      };
      return [defineJob('*').handle(run)];
    },
  });
  const { clock, random } = world;

  /** The delay of the application's own reads, five times a second. */
  const delays = [];
  const sample = () => {
    delays.push({ at: clock.seconds(), millis: 1 + database.meanDelayMillis() });
    clock.after(200, sample);
  };
  sample();

  let sent = 0;
  /** `payload` may be a function of the job's number. */
  function send(queue, count, payload) {
    const payloadOf = (number) => (typeof payload === 'function' ? payload(number) : payload);
    const jobs = Array.from({ length: count }, () => {
      const { tenant, ...given } = payloadOf(sent++);
      return { queue, tenant, payload: { ...given, sentAt: clock.seconds() } };
    });
    return world.enqueueMany(jobs);
  }

  /** Sends jobs at random times, until the returned function is called. */
  function stream(queue, perSecond, payload) {
    let cancel;
    const next = () => {
      cancel = clock.after((-Math.log(1 - random()) * 1000) / perSecond, () => {
        void send(queue, 1, payload);
        next();
      });
    };
    next();
    return () => cancel();
  }

  /** Sends `seconds` of the database's capacity in scans, over these queues, and runs until they are done. */
  async function flood(queues = ['export'], seconds = 120, scan = SCAN) {
    const each = Math.round((seconds * 1000 * knee) / scan.scanMillis / queues.length);
    const from = clock.seconds();
    const before = { runs: runs.length, hops: world.counts.moved + world.counts.deferred };
    for (const queue of queues) await send(queue, each, scan);
    const ended = () =>
      runs.slice(before.runs).filter(({ queue, sentAt }) => queues.includes(queue) && sentAt === from);
    while (ended().length < each * queues.length && clock.seconds() < from + 10 * seconds) await clock.run(1);

    const during = delays.filter(({ at }) => at >= from);
    const waits = runs.slice(before.runs).flatMap((run) => (run.queue === 'neighbour' ? run.waitSeconds : []));
    const blamed = world.lines.filter(({ message }) => message === 'blamed');
    return {
      blamedAfter: blamed.map(({ at }) => clock.seconds() - (clock.now() - at) / 1000 - from),
      /** How many seconds held a read slower than this. */
      secondsOver: (limit) => new Set(during.flatMap(({ at, millis }) => (millis > limit ? Math.floor(at) : []))).size,
      p99: (afterSeconds = 0) =>
        quantile(
          during.flatMap(({ at, millis }) => (at >= from + afterSeconds ? millis : [])),
          0.99,
        ),
      wait: { median: quantile(waits, 0.5), p99: quantile(waits, 0.99) },
      drain: (clock.seconds() - from) / seconds,
      hops: (world.counts.moved + world.counts.deferred - before.hops) / (each * queues.length),
    };
  }

  const verdicts = async () => (await listVerdicts(world.table)).map(({ queue }) => queue);
  const logged = (message) => world.lines.filter((line) => line.message === message);
  return { world, clock, database: database.model, delays, starts, runs, send, stream, flood, verdicts, logged };
}
