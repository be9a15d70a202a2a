/** A queue that declares no `uses` is held for what its jobs have been seen to use. */
import { expect, test } from 'vitest';
import { defineJob } from '../../functions/client/index.js';
import { learntUses } from '../../functions/protection/activity/habits.js';
import { readMonitorState } from '../../functions/protection/monitor/state.js';
import { createConsume } from '../../functions/runtime/consumer.js';
import { MAIN } from '../support/deployment.js';
import { createFlood } from './flood.js';
import { createMeteredDatabase } from './metered-database.js';
import { createWorld } from './world.js';

const ON_SECONDARY = { reads: 1, on: 'main:secondary' };
const ON_PRIMARY = { reads: 1 };

/** `known` gives what each queue's jobs do before the secondaries are overloaded. */
async function overloaded(known, settings = '', options = {}) {
  let pressure = 0;
  const buckets = `\n  work: { retries: 0, queues: [mail, report, sync, fresh], ${settings} }`;
  const flood = createFlood({ top: '', buckets, secondary: () => pressure, keepJobLines: true, ...options });
  for (const [queue, payload] of Object.entries(known)) await flood.send(queue, 10, payload);
  await flood.clock.run(15);
  pressure = 5;
  await flood.clock.run(20);
  /** What became of a new job: its outcome, and whether its handler had started. */
  async function send(queue, payload) {
    const from = flood.logged('job').length;
    const started = flood.starts.length;
    await flood.send(queue, 1, payload);
    await flood.clock.run(1.5);
    const line = flood
      .logged('job')
      .slice(from)
      .find((one) => one.queue === queue);
    return [line.cause ?? line.outcome, flood.starts.slice(started).includes(queue)];
  }
  const recover = () => {
    pressure = 0;
    return flood.clock.run(60);
  };
  return { ...flood, send, recover };
}

test('only those that read from overloaded secondaries are held, and those that are not yet known', async () => {
  const { send } = await overloaded({ mail: {}, report: ON_SECONDARY, sync: ON_PRIMARY });
  expect(await send('mail', {})).toEqual(['done', true]);
  expect(await send('sync', ON_PRIMARY)).toEqual(['done', true]);
  expect(await send('report', ON_SECONDARY)).toEqual(['brake', false]);
  expect(await send('fresh', ON_PRIMARY)).toEqual(['brake', false]);
});

test('a queue that uses nothing runs while the primary is overloaded', async () => {
  const { clock, send, database } = await overloaded({ mail: {}, sync: ON_PRIMARY });
  database.change({ foreign: 40 });
  await clock.run(20);
  expect([await send('mail', {}), await send('sync', ON_PRIMARY)]).toEqual([
    ['done', true],
    ['brake', false],
  ]);
});

test('a queue whose commands may be hidden is held for every database', async () => {
  const hiding = (databases) => ({
    begin(...args) {
      const use = databases.begin(...args);
      return { ...use, finish: async () => ({ ...(await use.finish()), mayHideUse: true }) };
    },
    seesEveryClient: true,
  });
  const options = { createConsume: (parts) => createConsume({ ...parts, databases: hiding(parts.databases) }) };
  const { clock, send, database, world } = await overloaded({ mail: {} }, '', options);
  database.change({ foreign: 40 });
  await clock.run(20);
  expect(await send('mail', {})).toEqual(['brake', false]);
  const { habits } = (await readMonitorState(world.table)).value.control.review;
  expect(learntUses(habits).get('mail')).toEqual(['main:read', 'main:write']);
});

test('a job that surprises is caught at its first command, at no attempt, and the next is held before it starts', async () => {
  const { world, runs, send, recover } = await overloaded({ sync: ON_PRIMARY });
  expect(await send('sync', ON_SECONDARY)).toEqual(['brake', true]);
  expect(await send('sync', ON_SECONDARY)).toEqual(['brake', false]);
  expect(runs).toHaveLength(10);
  await recover();
  expect([runs.length, world.dead()]).toEqual([12, []]);
});

test("a surprise hands back every job of a batch handler's call, though the handler swallows the error", async () => {
  let database;
  const world = createWorld(`${MAIN}buckets: {work: {concurrency: 2, queues: [sync]}}`, {
    keepJobLines: true,
    createConsume: (parts) => createConsume({ ...parts, databases: database.inProcess() }),
    pressure: (signal, { clock }) => (signal === 'main:secondary' && clock.seconds() > 5 ? 5 : 0),
    handlers({ clock, random }) {
      database = createMeteredDatabase(clock, random, { knee: 2, isMetered: false });
      const read = async ([{ payload, job }]) => (await job.mongo()).read(payload).catch(() => {});
      return [defineJob('sync').handleBatch(async (items) => void (await read(items)))];
    },
  });
  for (const signal of ['main:read', 'main:secondary']) {
    await world.enqueueMany('sync', Array(5).fill(signal));
    await world.clock.run(10);
  }
  const calls = world.lines.filter(({ message, callSize }) => message === 'job' && callSize > 1);
  expect(calls.map(({ cause, outcome }) => cause ?? outcome)).toEqual([
    ...Array(5).fill('done'),
    ...Array(5).fill('brake'),
  ]);
});

test('what a queue declares is taken at its word', async () => {
  const { send } = await overloaded({ report: ON_SECONDARY }, 'uses: [main]');
  expect(await send('report', ON_SECONDARY)).toEqual(['done', true]);
});
