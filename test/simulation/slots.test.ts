/** The slots of heavy commands, on the virtual clock. */
import { describe, expect, test } from 'vitest';
import { defineJob } from '../../functions/client/index.js';
import { MAX_EXCUSES } from '../../functions/kernel/delivery/retry.js';
import { setOverride } from '../../functions/operations/overrides.js';
import { readStatus } from '../../functions/operations/status.js';
import { publishLimits } from '../../functions/protection/leash/limit.js';
import { createConsume } from '../../functions/runtime/consumer.js';
import { MAIN } from '../support/deployment.js';
import { wrapCalls } from './environments.js';
import { createFlood, SCAN } from './flood.js';
import { createMeteredDatabase } from './metered-database.js';
import { createWorld } from './world.js';

/** No monitor steers, so there are two slots. A job's payload lists its commands; those of an inner list run at once. */
function deploy({
  bucket = '',
  top = '',
  tableIs = () => 'up',
  swallows = false,
  connections = undefined,
  looks = true,
} = {}) {
  let database;
  const seen = { calls: [], done: [], most: 0 };
  const yaml = `${MAIN}quarantine: false\n${top}\nbuckets:
  work: { retries: 0, queues: [job], ${bucket} }
  urgent: { priority: high, queues: [urgent] }`;
  const world = createWorld(yaml, {
    keepJobLines: true,
    createConsume: (parts) => createConsume({ ...parts, databases: database.inProcess() }),
    ports: ({ table }, { clock }) => ({
      table: wrapCalls(table, (call, name) => (partition, ...rest) => {
        if (!/^(leash|learnt)/.test(partition)) return call(partition, ...rest);
        seen.calls.push(`${name} ${partition}`);
        return {
          up: () => call(partition, ...rest),
          down: () => Promise.reject(new Error('down')),
          slow: () => clock.sleep(5000).then(() => call(partition, ...rest)),
        }[tableIs()]();
      }),
    }),
    handlers({ clock, random, crash }) {
      database = createMeteredDatabase(clock, random, { knee: 1000, isMetered: false, connections });
      const run = async (commands, job) => {
        const client = await job.mongo();
        for (const step of commands) {
          if (step === 'crash') await Promise.all([client.work(9000), clock.sleep(1000).then(() => crash(job))]);
          if (step === 'pause') {
            await clock.sleep(30);
            continue;
          }
          const sent = Promise.all([step].flat().map((millis) => client.work(millis)));
          await (swallows ? sent.catch(() => {}) : sent);
        }
        seen.done.push({ queue: job.queue, at: clock.seconds() });
      };
      return [defineJob('*').handle(run)];
    },
  });
  const { clock } = world;
  /** A leashed try lasts 20 ms, so what runs in two looks in a row has a slot. */
  let last = 0;
  const look = () => {
    seen.most = Math.max(seen.most, Math.min(last, database.model.running()));
    last = database.model.running();
    clock.after(170, look);
  };
  if (looks) look();
  /** Each job goes to a consumer of its own. */
  async function start(count, commands, queue = 'job') {
    for (let job = 0; job < count; job++) {
      await world.enqueue(queue, commands);
      await clock.run(0.03);
    }
  }
  const outcomes = () =>
    world.lines.flatMap(({ message, outcome, cause }) => (message === 'job' ? (cause ?? outcome) : []));
  return { world, clock, seen, start, outcomes };
}

test('a quick command never touches the table, and a run of heavy ones takes one slot', async () => {
  const { clock, seen, start } = deploy();
  await start(1, [1, 2, 3]);
  await clock.run(1);
  expect([seen.done.length, seen.calls]).toEqual([1, []]);
  await start(1, Array(10).fill(50));
  await clock.run(2);
  expect(seen.calls.filter((call) => /^(put|remove)/.test(call))).toEqual([
    'put leash#main:read#0',
    'remove leash#main:read#0',
  ]);
});

test('five consumers share two slots, and their wait is not database time', async () => {
  const { world, clock, seen, start } = deploy();
  await start(5, [1000]);
  await clock.run(4);
  const times = world.lines.flatMap(({ databaseMillis }) => databaseMillis ?? []);
  expect([seen.most, times]).toEqual([2, Array(5).fill(1020)]);
  expect(['leash#main:read#0', 'leash-line#main:read'].flatMap(world.table.peek)).toEqual([]);
});

test('commands at once in one process each need a slot', async () => {
  const { world, clock, seen, start } = deploy();
  await publishLimits(world.connection, { 'main:read': { slots: 3 } });
  await start(1, [Array(9).fill(1000)]);
  await clock.run(4);
  expect([seen.most, seen.done.length]).toEqual([3, 1]);
});

test('a change of the limit acts within two seconds', async () => {
  const { world, clock, seen, start } = deploy();
  await start(5, Array(100).fill(100));
  for (const slots of [4, 1]) {
    await publishLimits(world.connection, { 'main:read': { slots } });
    await clock.run(2.4);
    seen.most = 0;
    await clock.run(1);
    expect(seen.most).toBe(slots);
  }
});

test('high priority goes to the front, and takes a slot from a long job', async () => {
  const { clock, seen, start } = deploy();
  await start(5, Array(100).fill(100));
  await start(1, [100], 'urgent');
  await clock.run(2);
  expect(seen.done).toMatchObject([{ queue: 'urgent' }]);
});

test.each([false, true])('waiting costs no attempt; the handler swallows errors: %s', async (swallows) => {
  const { world, clock, start, outcomes } = deploy({ bucket: 'timeout: 10s', swallows });
  // The third and fourth get a slot too late to end in time. The fifth gets none.
  await start(2, [4500]);
  await start(3, [7000]);
  await clock.run(8);
  // They come back at random times, and must not meet a line again.
  await publishLimits(world.connection, { 'main:read': { slots: 3 } });
  await clock.run(52);
  expect([outcomes().toSorted(), world.dead()]).toEqual([[...Array(5).fill('done'), ...Array(3).fill('slot')], []]);
});

test('a tracked job that is handed back is not shown as running, though its handler swallowed the error', async () => {
  const { world, clock, start, outcomes } = deploy({ bucket: 'timeout: 10s, track: true', swallows: true });
  await start(2, [9000]);
  const { id } = await world.enqueue('job', [1000]);
  await clock.run(6);
  expect([outcomes(), (await world.newProducer().get(id)).state]).toEqual([['slot'], 'waiting']);
});

test('a job that is too long for its timeout is not excused by the taking of free slots', async () => {
  const { world, clock, start, outcomes } = deploy({ bucket: 'timeout: 5s' });
  await start(1, Array(200).fill([25, 'pause']).flat());
  await clock.run(30);
  expect([outcomes(), world.dead().length]).toEqual([['dead'], 1]);
});

test('a job that always times out after waiting is handed back only while it has excuses', async () => {
  const { clock, start, outcomes } = deploy({ bucket: 'timeout: 2s', looks: false });
  await start(1, [Array(4).fill(1500)]);
  await clock.run(6 * 3600);
  expect(outcomes()).toEqual([...Array(MAX_EXCUSES).fill('slot'), 'dead']);
});

test('a job does not give up while some of its commands have a slot', async () => {
  const { clock, seen, start, outcomes } = deploy({ bucket: 'timeout: 30s' });
  await start(1, [Array(80).fill(500)]);
  await clock.run(25);
  expect([seen.most, outcomes()]).toEqual([2, ['done']]);
});

test('a consumer takes no more slots than it has connections', async () => {
  const { world, clock, seen, start } = deploy({ connections: 4 });
  await publishLimits(world.connection, { 'main:read': { slots: 6 } });
  await start(1, [Array(12).fill(1000)]);
  await clock.run(0.8);
  expect(world.table.peek('leash#main:read#0')).toHaveLength(4);
  await clock.run(3);
  expect([seen.most, seen.done.length]).toEqual([4, 1]);
});

test('a lease never reaches more than 20 s ahead, outlasts a renewal that fails, and is freed after one', async () => {
  let failures = 0;
  const { world, clock, start } = deploy({ bucket: 'timeout: 5m', tableIs: () => (failures-- > 0 ? 'down' : 'up') });
  await start(1, [100_000]);
  for (let second = 1; second < 100; second++) {
    await clock.run(1);
    if ([1, 30, 92].includes(second)) failures = 1;
    const [{ value }] = world.table.peek('leash#main:read#0');
    expect(value.holder.until - clock.now()).toSatisfy((millis) => millis > 0 && millis <= 20_000);
  }
  await clock.run(3);
  expect(world.lines.filter(({ message }) => message === 'a slot could not be renewed')).toHaveLength(3);
  expect(world.table.peek('leash#main:read#0')).toEqual([]);
});

test('at its maxDeferral a job goes on without a slot', async () => {
  const { clock, start, outcomes } = deploy({ bucket: 'timeout: 10s, maxDeferral: 1s' });
  await start(2, [9000]);
  await start(1, [100]);
  await clock.run(6);
  expect(outcomes()).toEqual(['done']);
});

test("a crashed consumer's slot comes free in seconds, and a long command keeps its own", async () => {
  const { world, clock, seen, start } = deploy({ bucket: 'timeout: 5m' });
  await start(1, [100_000]);
  await start(1, ['crash']);
  await start(2, [40_000]);
  await clock.run(99);
  expect([seen.most, seen.done.map(({ at }) => Math.floor(at / 10) * 10)]).toEqual([2, [50, 90]]);
  expect(world.table.peek('leash#main:read#0')).toHaveLength(1);
});

test.each(['down', 'slow'])('with the table %s, heavy commands go on, one in each consumer', async (state) => {
  const { clock, seen, start, outcomes } = deploy({ tableIs: () => (clock.seconds() < 20 ? state : 'up') });
  await start(4, [[1000, 1000, 1000]]);
  await clock.run(30);
  expect([seen.most, outcomes()]).toEqual([4, Array(4).fill('done')]);
  seen.most = 0;
  await start(4, [1000]);
  await clock.run(3);
  expect([seen.most, seen.done.length]).toEqual([2, 8]);
});

describe('nothing is stopped or waits', () => {
  const lift = (change) => (world) => setOverride(world.connection, change, { who: 'ana' });
  test.each([
    ['with leash: false', { bucket: 'leash: false' }],
    ['in observe mode', { top: 'mode: observe' }],
    ['after ceilings', {}, lift({ kind: 'ceilings', scope: 'deployment', target: '*' })],
    [
      'on a database that is forced healthy',
      {},
      lift({ kind: 'force', scope: 'resource', target: 'main', state: 'healthy' }),
    ],
  ])('%s', async (_, options, order = undefined) => {
    const { world, clock, seen, start } = deploy(options);
    await order?.(world);
    await start(5, [1000]);
    await clock.run(2);
    expect([seen.most, seen.done.length, seen.calls]).toEqual([5, 5, []]);
  });
});

test.each([
  ['enforce', [{ signal: 'main:read', slots: expect.any(Number), waiting: expect.any(Number) }], 40],
  ['observe', [], 0],
])('status shows slots and stopped commands: %s', async (mode, slots, slotted) => {
  const { world, clock, send } = createFlood({ top: `quarantine: false\nmode: ${mode}` });
  await send('export', 40, SCAN);
  await clock.run(12);
  const stopped = expect.toSatisfy((count) => count > 0);
  expect(await readStatus(world.connection)).toMatchObject({ slots, queues: [{ stopped, slotted }] });
});

test('the leash lengthens in an overload, so that few of its victims are stopped', async () => {
  const buckets = '\n  work: { priority: high, queues: [victim] }';
  const { world, clock, send, database } = createFlood({ top: '', buckets });
  database.change({ foreign: 8 });
  await clock.run(20);
  await send('victim', 10, { reads: 50 });
  await clock.run(35);
  const [{ jobs, stopped, databaseMillis }] = (await readStatus(world.connection)).queues;
  expect([jobs, databaseMillis / 500 > 40, stopped < 15]).toEqual([10, true, true]);
});
