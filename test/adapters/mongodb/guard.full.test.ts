/** The real consumer, with its guard and slots, on a real server. */
import { randomUUID } from 'node:crypto';
import { MongoClient } from 'mongodb';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { createMongoDatabases } from '../../../functions/adapters/mongodb/jobs.js';
import { realClock } from '../../../functions/adapters/system.js';
import { defineJob } from '../../../functions/client/index.js';
import { createQueueStore } from '../../../functions/emulators/sqs.js';
import { createTableStore } from '../../../functions/emulators/table.js';
import { bucketName } from '../../../functions/kernel/deployment/names.js';
import { consumerBehind } from '../../../functions/kernel/job/consumers.js';
import { createProducer } from '../../../functions/kernel/producer/producer.js';
import { createConsumer } from '../../../functions/lambda/consumer.js';
import { startMongod } from '../../../functions/local/mongod.js';
import { FIRST_SLOTS, publishLimits } from '../../../functions/protection/leash/limit.js';
import { createSharedSlots } from '../../../functions/protection/leash/shared-slots.js';
import { createConsume } from '../../../functions/runtime/consumer.js';
import { createRouter } from '../../../functions/runtime/router.js';
import { createKitLifetime } from '../../../functions/testing/lifetime.js';
import { wrapCalls } from '../../simulation/environments.js';
import { deploymentOf, MAIN } from '../../support/deployment.js';

const SLOW = { $where: 'sleep(100) || true' };

let server;
let client;
beforeAll(async () => {
  server = await startMongod({ series: '8.0' });
  client = await new MongoClient(server.uri, { monitorCommands: true }).connect();
  // Each run is a process of its own, which listens to it.
  client.setMaxListeners(0);
  await client.db('app').collection('items').insertOne({ _id: 1 });
});
afterAll(async () => {
  await client.close();
  await server.stop();
});

/** Runs one job that has no retries, and gives its cause or else its outcome. */
async function run(
  work,
  {
    timeout = '30s',
    isTableDown = false,
    takenSlots = 0,
    signal = 'main:read',
    slots = undefined,
    pressure = 0,
    clock = realClock,
    onTableCall = (_partition) => {},
    onInterrupt = undefined,
  },
) {
  const deployment = deploymentOf(`${MAIN}buckets: {work: {retries: 0, timeout: ${timeout}, queues: [job]}}`);
  const lines = [];
  const write = (message, fields) => void lines.push({ ...fields, message });
  const log = { info: write, warn: write, error: write };
  const parts = {
    deployment,
    clock,
    log,
    random: Math.random,
    newId: randomUUID,
    queues: createQueueStore({ clock, visibilitySeconds: () => 900 }),
    metrics: { put: async () => {}, get: async (queries) => queries.map(() => [{ at: clock.now(), value: pressure }]) },
    table: wrapCalls(createTableStore(), (call) => (partition, ...rest) => {
      onTableCall(partition);
      return isTableDown && /^(leash|learnt)/.test(partition)
        ? Promise.reject(new Error('down'))
        : call(partition, ...rest);
    }),
    databases: createMongoDatabases({
      deployment,
      log,
      readConnectionString: async () => server.uri,
      connect: { main: () => client },
      onInterrupt,
    }),
    lifetime: createKitLifetime(clock),
    jobs: consumerBehind(
      createConsumer([defineJob('job').handle(async () => void (await work(client.db('app').collection('items'))))]),
    ),
  };
  if (slots) await publishLimits(parts, { 'main:read': { slots } });
  const others = createSharedSlots(parts, signal, async () => takenSlots);
  const taken = [];
  while (taken.length < takenSlots)
    taken.push(await others.ask({ key: randomUUID(), waiter: { queue: 'other', bucket: 'work' } }));

  await createProducer(createRouter(parts).calls({}), parts).enqueue('job', null);
  const messages = await parts.queues.receive(bucketName(deployment, 'work'), { count: 1, waitSeconds: 0 });
  await createConsume(parts)('work', messages, clock.now() + 120_000);
  await Promise.all(taken.map((slot) => slot.free()));
  const { cause, outcome } = lines.find(({ message }) => message === 'job');
  return cause ?? outcome;
}

/** The `maxTimeMS` of each `find` from now on. */
function watchLeashes() {
  const leashes = [];
  const note = ({ command }) => command.find && leashes.push(command.maxTimeMS);
  client.on('commandStarted', note);
  onTestFinished(() => void client.off('commandStarted', note));
  return leashes;
}

test("the leash grows with the database's delay", async () => {
  const leashes = watchLeashes();
  for (const pressure of [0, 0.2]) expect(await run((items) => items.findOne({ n: 0 }), { pressure })).toBe('done');
  const [atRest, delayed] = leashes.filter(Boolean);
  expect(delayed).toBe(2 * atRest);
});

test('a job that outlasts its reading of the pressure keeps its leash', async () => {
  const leashes = watchLeashes();
  let skipped = 0;
  const clock = { ...realClock, now: () => realClock.now() + skipped };
  const work = async (items) => {
    await items.findOne({ n: 0 });
    skipped = 61_000;
    await items.findOne({ m: 0 });
  };
  expect(await run(work, { clock, pressure: 0.2, timeout: '90s' })).toBe('done');
  expect(leashes.filter(Boolean)).toEqual([40, 40]);
});

test('a slot that steering has added is used', async () => {
  const more = { takenSlots: FIRST_SLOTS, slots: FIRST_SLOTS + 1 };
  expect(await run((items) => items.findOne(SLOW), more)).toBe('done');
});

test('a consumer keeps its slot from one heavy command to the next', async () => {
  const leashes = watchLeashes();
  const callsAfter = [];
  let calls = 0;
  const onTableCall = (partition) => void (partition.startsWith('leash') && calls++);
  // Time stands still, so that no turn or lease runs out on a busy machine, and only an idle slot's timer is left.
  const now = realClock.now();
  const after = (millis, action) => realClock.after(millis < 100 ? millis : 100 * millis, action);
  const clock = { ...realClock, now: () => now, after };
  await run(
    async (items) => {
      for (const _time of [1, 2]) {
        await items.findOne(SLOW);
        callsAfter.push(calls);
      }
    },
    { clock, onTableCall },
  );
  expect(leashes).toEqual([expect.any(Number), undefined, undefined]);
  expect(callsAfter[0]).toBeGreaterThan(0);
  expect(callsAfter[1]).toBe(callsAfter[0]);
});

test('a heavy read that outlasts its job retires the process, and one that is awaited does not', async () => {
  const onInterrupt = vi.fn();
  await run((items) => items.findOne(SLOW), { onInterrupt });
  expect(onInterrupt).not.toHaveBeenCalled();

  let read;
  const leaveRunning = (items) => {
    read = items.findOne({ $where: 'sleep(2000) || true' });
    return new Promise((resolve) => {
      const isUnleashed = ({ command }) => command.find && !command.maxTimeMS && resolve(undefined);
      client.on('commandStarted', isUnleashed);
      onTestFinished(() => void client.off('commandStarted', isUnleashed));
    });
  };
  expect(await run(leaveRunning, { onInterrupt })).toBe('done');
  expect(onInterrupt).toHaveBeenCalledOnce();
  // Another job may be waiting for it.
  expect(await read).toMatchObject({ _id: 1 });
});

test('with the table down, heavy commands go on, one at a time', async () => {
  const unleashed = new Set();
  const atOnce = [];
  client.on('commandStarted', ({ command, requestId }) => {
    if (command.find && !command.maxTimeMS) atOnce.push(unleashed.add(requestId).size);
  });
  client.on('commandSucceeded', ({ requestId }) => unleashed.delete(requestId));
  const outcome = await run((items) => Promise.all([1, 2, 3].map(() => items.findOne(SLOW))), { isTableDown: true });
  expect([outcome, atOnce]).toEqual(['done', [1, 1, 1]]);
});

test('a wait for half the timeout costs no attempt', async () => {
  expect(await run((items) => items.findOne(SLOW), { timeout: '2s', takenSlots: 2 })).toBe('slot');
});

test("a wait that the caller's signal ends costs no attempt, if the job fails for it", async () => {
  const read = (items) => items.findOne(SLOW, { signal: AbortSignal.timeout(1000) });
  expect(await run(read, { takenSlots: 2 })).toBe('slot');
  expect(await run((items) => read(items).catch(() => {}), { takenSlots: 2 })).toBe('done');
});

test('a job that fails for another reason while a command waits has used its attempt, and the command is not sent', async () => {
  const fail = () => realClock.sleep(500).then(() => Promise.reject(new Error('bug')));
  let write;
  const work = (items) => {
    write = items.updateMany({ n: { $exists: false } }, { $set: { late: true } });
    return Promise.all([write, fail()]);
  };
  expect(await run(work, { takenSlots: 2, signal: 'main:write' })).toBe('dead');
  await expect(write).rejects.toThrow(/was not sent/);
});
