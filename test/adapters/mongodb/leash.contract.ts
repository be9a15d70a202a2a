/** The leash on a real server, with a guard whose one slot the test hands out. */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { MongoClient } from 'mongodb';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { createMongoDatabases } from '../../../functions/adapters/mongodb/jobs.js';
import { deploymentOf, MAIN } from '../../support/deployment.js';

/** Far above what a quick command takes on a busy machine. */
export const LEASH = 300;
export const SOON = { timeout: 20_000, interval: 10 };

/** It outlasts the leash on the document with this `_id`. */
export const slowAt = (id = 0) => ({ $where: `this._id !== ${id} || sleep(${LEASH + 100}) || true` });

export function guardOf(changes = {}) {
  const guard = {
    owner: 'job',
    onlyObserves: false,
    announced: [],
    asked: [],
    inUse: 0,
    /** Slots are given once this has resolved. */
    opened: Promise.resolve(),
    close() {
      let open;
      guard.opened = new Promise((resolve) => {
        open = resolve;
      });
      return open;
    },
    untilAsked: (count = 1) => vi.waitFor(() => expect(guard.asked).toHaveLength(count), SOON),
    announce: (signal) => void guard.announced.push(signal),
    leashMillis: () => LEASH,
    async takeSlot(request, ended) {
      guard.asked.push(request);
      const aborted = new Promise((_, reject) => ended.addEventListener('abort', () => reject(ended.reason)));
      await Promise.race([request.mayWait ? guard.opened : undefined, aborted]);
      guard.inUse++;
      return () => guard.inUse--;
    },
    ...changes,
  };
  return guard;
}

/**
 * One process with one client, and a new collection of `{ _id, n }` for each test. With `app`, the client is that of
 * `connect`, or one that the application opens by itself in its first job. `uri()` names the database `app`.
 */
export function leashRig(uri, { app = undefined, opensItself = false } = {}) {
  const kept = new Map();
  let root;
  let client;
  let sent = [];
  const log = { warn: vi.fn() };
  const newProcess = () =>
    createMongoDatabases({
      deployment: deploymentOf(`${MAIN}buckets: {work: [job]}`),
      readConnectionString: async () => uri(),
      connect: app && !opensItself ? { main: app.connect } : undefined,
      kept,
      log,
    });
  beforeAll(async () => {
    root = await new MongoClient(uri()).connect();
    const use = newProcess().begin(['main:read'], () => {});
    client = await use.run(async () => (opensItself ? (await app.connect(uri())).connect() : use.client()));
    await use.finish({ abort: false });
    client.on('commandStarted', ({ command }) => 'listDatabases' in command || sent.push(command));
  });
  afterAll(() => Promise.all([root.close(), client.close()]));

  return async (count = 3) => {
    const name = `c${randomUUID()}`;
    const stored = root.db().collection(name);
    await stored.insertMany(Array.from({ length: count }, (_, _id) => ({ _id, n: 0 })));
    const databases = newProcess();
    const items = client.db().collection(name);
    const start = (work, guard = guardOf()) => {
      const use = databases.begin(['main:read', 'main:write'], () => {}, guard);
      const ended = use.run(async () => work(items, client));
      ended.catch(() => {});
      onTestFinished(() => use.finish({ abort: false }));
      return { ended, guard, finish: use.finish };
    };
    const run = async (work, guard = guardOf()) => {
      sent = [];
      const { ended, finish } = start(work, guard);
      const ending = await ended.then(
        (value) => ({ value }),
        (error) => ({ error }),
      );
      const report = await finish({ abort: false });
      expect(guard.inUse).toBe(0);
      const mine = sent.filter((command) =>
        JSON.stringify(command, (_, v) => (typeof v === 'bigint' ? 0 : v)).includes(name),
      );
      const calls = mine.map(
        (command) => `${Object.keys(command)[0]}${command.maxTimeMS === LEASH ? ' on a leash' : ''}`,
      );
      return { ...ending, ...report, guard, whys: guard.asked.map(({ why }) => why), sent: mine, calls };
    };
    return { name, stored, root, start, run, log };
  };
}

/** What must hold with every driver and every kind of deployment. */
export function leashContract(newRig) {
  test('quick commands cost no other call and no slot', async () => {
    const { run } = await newRig(500);
    const ran = await run(async (items) => [
      await items.findOne({ _id: 1 }),
      (await items.find({ n: 0 }).toArray()).length,
      await items.countDocuments({ n: 0 }),
      (await items.aggregate([{ $match: { n: 0 } }]).toArray()).length,
      (await items.updateOne({ _id: 1 }, { $set: { n: 1 } })).modifiedCount,
    ]);
    expect(ran).toMatchObject({ value: [{ _id: 1 }, 500, 500, 500, 1], whys: [], databaseMeasured: true });
    expect(ran.calls).toEqual(['find', 'find on a leash', 'aggregate on a leash', 'aggregate on a leash', 'update']);
    expect([ran.heavy, ran.guard.announced]).toEqual([undefined, ['main:read', 'main:write']]);
  });

  test('a caller that sees the batches gets those of the server', async () => {
    const { run, name } = await newRig(500);
    const { value } = await run(async (_, client) => [
      await client.db().command({ find: name, filter: { n: 0 } }),
      await client.db().command({ aggregate: name, pipeline: [{ $match: { n: 0 } }], cursor: {} }),
    ]);
    expect(value.map(({ cursor }) => cursor.firstBatch.length)).toEqual([101, 101]);
  });

  test('a stopped read is sent again in a slot, and its shape then goes for one at once', async () => {
    const { run, name } = await newRig();
    const read = (items) => items.find(slowAt()).sort({ _id: 1 }).toArray();
    const first = await run(read);
    expect(first).toMatchObject({ value: [{ _id: 0 }, { _id: 1 }, { _id: 2 }], calls: ['find on a leash', 'find'] });
    const shape = `app.${name}.find({ $where: ? }).sort({ _id: 1 })`;
    expect(first.heavy).toMatchObject([{ signal: 'main:read', shape, why: 'stopped', commands: 1, confirmed: 1 }]);
    expect(await run(read)).toMatchObject({ value: first.value, calls: ['find'], whys: ['known'] });
  });

  test('no cursor is left on a leash, which would fail a later batch', async () => {
    const { run, root, name } = await newRig(6);
    const read = (items) => items.find(slowAt(5), { batchSize: 1 }).sort({ _id: 1 }).toArray();
    const { value, calls, leftOpen } = await run(read);
    expect(value.map(({ _id }) => _id)).toEqual([0, 1, 2, 3, 4, 5]);
    // A shard fills a batch of its own for mongos, and so may be stopped at once.
    expect(calls.filter((call) => !/killCursors|explain/.test(call)).slice(0, 3)).toEqual([
      'find on a leash',
      'find',
      'getMore',
    ]);
    const open = [{ $currentOp: { idleCursors: true, localOps: true } }, { $match: { ns: `app.${name}` } }];
    expect([leftOpen.cursors, await root.db('admin').aggregate(open).toArray()]).toEqual([0, []]);
  });

  test('the first unindexed update waits for a slot before it is sent, and is sent once', async () => {
    const { start, stored } = await newRig();
    const guard = guardOf();
    const open = guard.close();
    const { ended, finish } = start((items) => items.updateMany({ n: 0, ...slowAt(1) }, { $inc: { n: 1 } }), guard);
    await guard.untilAsked();
    expect(guard.asked).toMatchObject([{ signal: 'main:write', why: 'plan', mayWait: true }]);
    expect(await stored.countDocuments({ n: 0 })).toBe(3);
    open();
    expect(await ended).toMatchObject({ modifiedCount: 3 });
    expect(await stored.countDocuments({ n: 1 })).toBe(3);
    expect((await finish({ abort: false })).heavy).toMatchObject([{ why: 'plan', confirmed: 1 }]);
  });

  test('a transaction is never leashed, waits only before it begins, and keeps its slot', async () => {
    const { run, stored } = await newRig();
    const held = [];
    const transact = (guard) => (items, client) =>
      client.withSession((session) =>
        session.withTransaction(async () => {
          await items.updateOne({ _id: 1 }, { $inc: { n: 1 } }, { session });
          held.push(guard.inUse);
          await items.find(slowAt(), { session }).toArray();
          held.push(guard.inUse);
        }),
      );
    const [one, two] = [guardOf(), guardOf()];
    expect(await run(transact(one), one)).toMatchObject({ calls: ['update', 'find'], whys: [] });
    expect(await run(transact(two), two)).toMatchObject({ calls: ['update', 'find'] });
    expect(two.asked).toMatchObject([{ why: 'known', mayWait: true, shape: expect.stringMatching(/^transaction of/) }]);
    expect([held, await stored.findOne({ _id: 1 })]).toEqual([[0, 0, 1, 1], { _id: 1, n: 2 }]);
  });

  test('commands that wait for a slot hold no connection, and end with their job, unsent', async () => {
    const { start, run, stored } = await newRig();
    const guard = guardOf();
    guard.close();
    const update = (items) => items.updateMany({ n: 0 }, { $inc: { n: 1 } }).catch((error) => error.message);
    const stuck = start((items) => Promise.all(Array.from({ length: 6 }, () => update(items))), guard);
    await guard.untilAsked(6);
    expect(await run((items) => items.findOne({ _id: 1 }))).toMatchObject({ value: { _id: 1 } });
    await sleep(20);
    const report = await stuck.finish({ abort: true, reason: new Error('timed out') });
    expect(report.slotWaitMillis).toBeGreaterThanOrEqual(19);
    expect([report.databaseMillis, await stuck.ended]).toEqual([0, Array(6).fill('timed out')]);
    expect(await stored.countDocuments({ n: 0 })).toBe(3);
  });

  test.each([
    ['fails drops its waiting reads and writes', true, 0],
    ['succeeds drops its waiting reads, but no write', false, 3],
  ])('a job that %s', async (_, hasFailed, written) => {
    const { start, stored } = await newRig();
    const guard = guardOf();
    guard.close();
    const { ended, finish } = start(
      (items) => Promise.allSettled([items.findOne(slowAt()), items.updateMany({ n: 0 }, { $inc: { n: 1 } })]),
      guard,
    );
    await guard.untilAsked(2);
    await finish({ abort: false, hasFailed });
    const [read, write] = await ended;
    expect(read.reason.message).toMatch(/ended before this command had a slot/);
    expect([write.status, await stored.countDocuments({ n: 1 })]).toEqual([
      hasFailed ? 'rejected' : 'fulfilled',
      written,
    ]);
  });
}
