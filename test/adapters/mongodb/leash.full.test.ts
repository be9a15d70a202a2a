/** The leash and its traps, on one replica set. */
import { createRequire } from 'node:module';
import { MongoClient, MongoOperationTimeoutError } from 'mongodb';
import oldestDriver from 'mongodb6.5';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { createCostMeter } from '../../../functions/adapters/mongodb/command-costs.js';
import { watchCommands } from '../../../functions/adapters/mongodb/commands.js';
import { createMongoDatabases } from '../../../functions/adapters/mongodb/jobs.js';
import { realClock } from '../../../functions/adapters/system.js';
import { outageBehind } from '../../../functions/kernel/delivery/retry.js';
import { DRIVERS_KEY } from '../../../functions/kernel/deployment/drivers.js';
import { startMongod } from '../../../functions/local/mongod.js';
import { APPS, withDriver } from '../../support/app-clients.js';
import { deploymentOf, MAIN } from '../../support/deployment.js';
import { command, directly, FAIL_POINTS, hostOf, proxyTo, untilPrimary } from '../../support/mongo.js';
import { guardOf, LEASH, leashContract, leashRig, SOON, slowAt } from './leash.contract.js';

/** The driver's own method, from before any command is held. */
const unheld = createRequire(import.meta.url)('mongodb/lib/sdam/server.js').Server.prototype.command;

let server;
const uri = () => `mongodb://${hostOf(server)}/app?replicaSet=set`;
beforeAll(async () => {
  server = await startMongod({ series: '8.0', args: ['--replSet', 'set', '--oplogSize', '50', ...FAIL_POINTS] });
  await command(directly(server), { replSetInitiate: { _id: 'set', members: [{ _id: 0, host: hostOf(server) }] } });
  await untilPrimary(server);
});
afterAll(() => server.stop());

const failOnce = (name, how) =>
  command(uri(), { configureFailPoint: 'failCommand', mode: { times: 1 }, data: { failCommands: [name], ...how } });

describe.each([
  ['driver 6', false],
  ['Mongoose 9', false],
  ['driver 7', true],
  ['Mongoose 8', true],
])('%s, opened by the application itself: %s', (name, opensItself) => {
  leashContract(leashRig(uri, { app: APPS[name](), opensItself }));
});

// Up to 6.18, the driver hands its commands over in another way.
describe('driver 6.5', () => leashContract(leashRig(uri, { app: withDriver(oldestDriver) })));

describe.each([
  ['driver 6.5', oldestDriver.MongoClient],
  ['driver 7', MongoClient],
])('%s, with one connection', (_, Client) => {
  const newRig = leashRig(uri, { app: { connect: (uri, options) => new Client(uri, { ...options, maxPoolSize: 1 }) } });

  test('a wait for the connection does not make a command heavy', async () => {
    const { run } = await newRig();
    const both = (items) => Promise.all([items.findOne(slowAt()), items.findOne({ n: 0 })]);
    const { calls, heavy } = await run(both, guardOf({ onlyObserves: true }));
    expect([calls, heavy]).toMatchObject([['find', 'find'], [{ shape: expect.stringContaining('$where') }]]);
  });
});

describe('job.mongo()', () => {
  const newRig = leashRig(uri);
  leashContract(newRig);

  test('a victim is stopped, but not confirmed, and is leashed again next time', async () => {
    const { run } = await newRig();
    const read = (items) => items.findOne({ n: 0 });
    await failOnce('find', { errorCode: 50 });
    expect(await run(read)).toMatchObject({ value: { _id: 0 }, heavy: [{ why: 'stopped', confirmed: 0 }] });
    expect(await run(read)).toMatchObject({ calls: ['find on a leash'], whys: [] });
  });

  test('a leash that the guard has lengthened lets the read finish', async () => {
    const { run } = await newRig();
    const ran = await run((items) => items.findOne(slowAt()), guardOf({ leashMillis: () => 30_000 }));
    expect(ran).toMatchObject({ sent: [{ maxTimeMS: 30_000 }], whys: [] });
  });

  test("a clean plan hides no heavy read or write, and one tenant's past is not another's", async () => {
    const { run, stored } = await newRig();
    await stored.createIndex({ n: 1 });
    const as = (owner, work) => run(work, guardOf({ owner }));
    const read = (id) => (items) => items.findOne({ n: 0, ...slowAt(id) });
    expect(await as('huge', read(0))).toMatchObject({ whys: ['stopped'] });
    expect(await as('small', read(9))).toMatchObject({ whys: [], calls: ['find on a leash'] });

    const write = (id) => (items) => items.updateMany({ n: 0, ...slowAt(id) }, { $set: { seen: true } });
    expect(await as('huge', write(0))).toMatchObject({ calls: ['explain', 'update'], heavy: [{ confirmed: 1 }] });
    expect(await as('huge', write(0))).toMatchObject({ calls: ['update'], whys: ['known'] });
    expect(await as('small', write(9))).toMatchObject({ calls: ['update'], whys: [] });
  });

  test("a write's wait for other members does not make it heavy", async () => {
    const { run, stored } = await newRig();
    await stored.createIndex({ n: 1 });
    const slowly = async (name, write) => {
      await failOnce(name, { blockConnection: true, blockTimeMS: LEASH + 20 });
      return (await run(write)).heavy;
    };
    expect(await slowly('update', (items) => items.updateOne({ n: 0 }, { $inc: { m: 1 } }))).toBeUndefined();
    await slowly('insert', (items) => items.insertOne({ _id: 9 }));
    expect(await slowly('update', (items) => items.updateMany({ n: 0 }, { $inc: { m: 1 } }))).toBeUndefined();
  });

  test('a scan whose heavy work comes in getMore takes a slot for it, the first time too', async () => {
    const { run } = await newRig(1200);
    const ran = await run(
      async (items) => (await items.find({ n: 0, ...slowAt(1199) }).toArray()).length,
      guardOf({ leashMillis: () => 30_000 }),
    );
    expect(ran).toMatchObject({ value: 1200, whys: ['plan'] });
    expect(ran.calls).toEqual(['find', 'killCursors', 'find', 'explain', 'getMore']);
  });

  test('a long cursor is sent twice only once', async () => {
    const { run, stored } = await newRig(5);
    await stored.createIndex({ n: 1 });
    const read = (items) => items.find({ n: 0 }, { batchSize: 3 }).toArray();
    await run(read);
    expect(await run(read)).toMatchObject({ calls: ['find', 'getMore'], whys: [] });
  });

  test('a write that scans a small collection soon needs no slot', async () => {
    const { run } = await newRig();
    const update = (items) => items.updateOne({ n: 0 }, { $set: { seen: true } });
    const { whys } = await run(
      async (items) => {
        for (let time = 0; time < 6; time++) await update(items);
      },
      guardOf({ leashMillis: () => 30_000 }),
    );
    expect(whys).toEqual(['plan', 'plan', 'plan']);
  });

  test.each(['$out', '$merge'])('%s is judged by its plan, and never leashed', async (stage) => {
    const { run, name, root } = await newRig();
    const ran = await run((items) => items.aggregate([{ $match: { n: 0 } }, { [stage]: `${name}-copy` }]).toArray());
    expect(ran).toMatchObject({
      calls: ['explain', 'aggregate'],
      guard: { asked: [{ signal: 'main:write', why: 'plan' }] },
    });
    expect(await root.db().collection(`${name}-copy`).countDocuments()).toBe(3);
  });

  test("a client's bulk write that has waited sends every statement, once", async () => {
    const { run, name, stored } = await newRig();
    const model = (_id) => ({
      namespace: `app.${name}`,
      name: 'updateOne',
      filter: { _id: { $in: [_id] }, n: 0 },
      update: { $inc: { n: 1 } },
    });
    const ran = await run((_, client) => client.bulkWrite([0, 1, 2].map(model)));
    expect(ran).toMatchObject({ value: { modifiedCount: 3 }, calls: ['explain', 'bulkWrite'] });
    expect(await stored.countDocuments({ n: 1 })).toBe(3);
  });

  test('a write that has waited is still retried by the driver, and applied once', async () => {
    const { run, stored } = await newRig();
    await failOnce('update', { writeConcernError: { code: 91, errmsg: 'down' }, errorLabels: ['RetryableWriteError'] });
    const { calls } = await run((items) => items.updateOne({ n: { $gte: 0 } }, { $inc: { n: 1 } }));
    expect([calls, await stored.findOne({ _id: 0 })]).toEqual([['explain', 'update', 'update'], { _id: 0, n: 1 }]);
  });

  test('a job with a transaction open never waits', async () => {
    const { run } = await newRig();
    const guard = guardOf();
    guard.close();
    await run(async (items, client) => {
      const session = client.startSession();
      session.startTransaction();
      await items.insertOne({ _id: 9 }, { session });
      await items.findOne(slowAt());
      await session.commitTransaction();
    }, guard);
    expect(guard.asked).toMatchObject([{ why: 'stopped', mayWait: false }]);
  });

  test("the caller's maxTimeMS keeps its meaning", async () => {
    const { run } = await newRig();
    const within = (maxTimeMS) => run((items) => items.findOne(slowAt(), { maxTimeMS }), guardOf({ owner: maxTimeMS }));
    expect(await within(50)).toMatchObject({ error: { code: 50 }, sent: [{ maxTimeMS: 50 }], whys: [] });
    expect(await within(LEASH + 20)).toMatchObject({ error: { code: 50 }, sent: [{}, { maxTimeMS: LEASH + 20 }] });
    expect(await within(60_000)).toMatchObject({
      value: { _id: 0 },
      sent: [{ maxTimeMS: LEASH }, { maxTimeMS: 60_000 }],
    });
  });

  test("the caller's signal ends its wait for a slot, and the command is not sent", async () => {
    const { run } = await newRig();
    await run((items) => items.findOne(slowAt()));
    const read = (items) => items.findOne(slowAt(), { signal: AbortSignal.timeout(500) });
    const ran = await run(read, guardOf({ opened: new Promise(() => {}) }));
    expect(ran).toMatchObject({ error: { name: 'TimeoutError' }, calls: [], whys: ['known'] });
  });

  test("the caller's timeoutMS ends a wait for a slot, and the time for finding a server does not", async () => {
    const { run, name } = await newRig();
    const client = new MongoClient(uri(), { serverSelectionTimeoutMS: 1000, monitorCommands: true });
    onTestFinished(() => client.close());
    const limits = [];
    client.on('commandStarted', ({ command }) => command.find && limits.push(command.maxTimeMS));
    // The newest drivers ignore the option, so this one is given the deadline that 6.18 and 7.0 make of it.
    const { CSOTTimeoutContext } = createRequire(import.meta.url)('mongodb/lib/timeout.js');
    const within = (timeoutMS) => ({
      timeoutContext: new CSOTTimeoutContext({ timeoutMS, serverSelectionTimeoutMS: 1000 }),
    });
    const read = (timeoutMS) => () => client.db().collection(name).findOne(slowAt(), within(timeoutMS));

    const opened = new Promise((resolve) => setTimeout(resolve, 2000));
    expect(await run(read(60_000), guardOf({ opened }))).toMatchObject({ value: { _id: 0 }, whys: ['stopped'] });
    const { error, whys } = await run(read(500), guardOf({ opened: new Promise(() => {}) }));
    expect([error, whys]).toEqual([expect.any(MongoOperationTimeoutError), ['known']]);
    expect(limits).toEqual([LEASH, expect.toSatisfy((millis) => millis > 30_000 && millis < 59_000)]);
  });

  test('a refusal fails the command unsent, and all that follow, so half a transaction never commits', async () => {
    const { run, stored } = await newRig();
    const announce = async (signal) => signal === 'main:read' && Promise.reject(new Error('held'));
    const ran = await run(async (items, client) => {
      const session = client.startSession();
      session.startTransaction();
      await items.insertOne({ _id: 9 }, { session });
      await items.findOne({ n: 0 }, { session }).catch(() => {});
      await session.commitTransaction();
    }, guardOf({ announce }));
    expect(ran).toMatchObject({ error: { message: 'held' }, calls: ['insert'] });
    expect(await stored.countDocuments()).toBe(3);
  });

  test('a read that is still on its leash when its job succeeds gets its answer', async () => {
    const { start, stored } = await newRig();
    const guard = guardOf();
    const { ended, finish } = start((items) => items.findOne(slowAt()), guard);
    await vi.waitFor(() => expect(guard.announced).toHaveLength(1), SOON);
    await finish({ abort: false });
    expect(await ended).toEqual(await stored.findOne({ _id: 0 }));
  });

  test("a refusal outlasts the job's end", async () => {
    const { start } = await newRig();
    const { ended, finish } = start(
      async (items) => {
        await items.findOne({ n: 0 }).catch(() => {});
        await finish({ abort: false, hasFailed: true });
        await items.findOne({ _id: 1 });
      },
      guardOf({ announce: () => Promise.reject(new Error('held')) }),
    );
    await expect(ended).rejects.toThrow('held');
  });

  test('a transaction that begins with a read waits as a write, and is forgotten if it gives up unsent', async () => {
    const { run } = await newRig();
    const transact = (items, client, options) =>
      client.withSession(async (session) => {
        session.startTransaction();
        await items.findOne({ n: 0 }, { session, ...options });
        await session.commitTransaction();
      });
    const guard = guardOf();
    const open = guard.close();
    await run(async (items, client) => {
      await transact(items, client, { signal: AbortSignal.timeout(2000) }).catch(() => {});
      open();
      await items.findOne(slowAt());
    }, guard);
    expect(guard.asked).toMatchObject([
      { signal: 'main:write', mayWait: true },
      { signal: 'main:read', mayWait: true },
    ]);
  });

  test('a queue that opts out is only announced, and observe mode only reports', async () => {
    const { run } = await newRig();
    const work = async (items) => {
      await items.findOne(slowAt(), { readPreference: 'secondaryPreferred' });
      await items.updateMany({ n: 0 }, { $set: { seen: true } });
    };
    const alike = { calls: ['find', 'update'], whys: [], guard: { announced: ['main:secondary', 'main:write'] } };
    const out = await run(work, guardOf({ leashMillis: () => undefined }));
    expect([out, out.heavy]).toMatchObject([alike, undefined]);
    const observed = await run(work, guardOf({ onlyObserves: true }));
    expect(observed).toMatchObject({ ...alike, heavy: [{ signal: 'main:secondary', why: 'stopped', confirmed: 1 }] });
  });

  test('a wait on a change stream is no database time, and no heavy command', async () => {
    const { run } = await newRig();
    const ran = await run(async (items) => {
      const stream = items.watch();
      const startedAt = Date.now();
      while (Date.now() - startedAt < 1500) await stream.tryNext();
      await stream.close();
    });
    expect(ran.calls).toContain('getMore');
    expect(ran.databaseMillis).toBeLessThan(900);
    expect([ran.heavy, ran.costs[0].commands]).toEqual([undefined, 2]);
  });

  test.each([407, 1, 11601])('a read that ends with code %i as its leash runs out is sent again', async (errorCode) => {
    const { run } = await newRig();
    // With `maxTimeMS` honoured, the server would answer 50 before the block is over.
    await command(uri(), { configureFailPoint: 'maxTimeNeverTimeOut', mode: 'alwaysOn' });
    onTestFinished(() => command(uri(), { configureFailPoint: 'maxTimeNeverTimeOut', mode: 'off' }));
    await failOnce('find', { errorCode, blockConnection: true, blockTimeMS: 60 });
    const read = (items) => items.findOne({ n: 0 });
    expect(await run(read, guardOf({ leashMillis: () => 20 }))).toMatchObject({ value: { _id: 0 }, whys: ['stopped'] });
  });

  test('a read that somebody kills within its leash fails', async () => {
    const { run } = await newRig();
    await failOnce('find', { errorCode: 11601 });
    const ran = await run((items) => items.findOne({ n: 0 }), guardOf({ leashMillis: () => 30_000 }));
    expect(ran).toMatchObject({ error: { code: 11601 }, whys: [] });
  });

  test("Query Sentinel's kill is evidence, and no outage", async () => {
    const { run } = await newRig();
    await failOnce('find', { errorCode: 473, errorLabels: ['SystemOverloadedError'] });
    const ran = await run((items) => items.findOne({ n: 0 }));
    expect(ran).toMatchObject({ error: { code: 473 }, heavy: [{ why: 'killed', confirmed: 1 }] });
    expect(outageBehind(ran.error)).toBeUndefined();
  });

  test.each([433, 449, 450, 462, 463])('code %i inside an ok reply is an outage', async (code) => {
    const { run } = await newRig();
    for (const write of [(items) => items.insertOne({}), (items) => items.insertMany([{}])]) {
      await failOnce('insert', { writeConcernError: { code, errmsg: 'refused' }, errorLabels: [] });
      expect(outageBehind((await run(write)).error)).toBe('SystemOverloadedError');
    }
    const mixed = { name: 'MongoBulkWriteError', code: 11_000, writeErrors: [{ code: 11_000 }, { code }] };
    expect(outageBehind(mixed)).toBe('SystemOverloadedError');
  });

  test('a client for other servers is left alone, with one warning', async () => {
    const { run, name, log } = await newRig();
    const other = new MongoClient(directly(await proxyTo(server)));
    onTestFinished(() => other.close());
    const read = () => other.db('app').collection(name).findOne(slowAt());
    expect(await run(() => Promise.all([read(), read()]))).toMatchObject({
      value: [{}, {}],
      whys: [],
      databaseMeasured: false,
      mayHideUse: true,
    });
    expect(await run((items) => items.findOne({ _id: 1 }))).toMatchObject({ mayHideUse: false });
    expect(log.warn).toHaveBeenCalledExactlyOnceWith(expect.stringMatching(/not protected/), expect.anything());
  });
});

test('a command that keeps the server working is heavy, one that waits for data is not, and no tiny read is counted', async () => {
  const client = new MongoClient(uri(), { monitorCommands: true });
  onTestFinished(() => client.close());
  const items = await client.db('test').createCollection('items', { capped: true, size: 4096 });
  await items.insertOne({ _id: 1 });
  const costs = createCostMeter(realClock)();
  const heard = [];
  const listeners = [costs, { started: ({ name }) => void heard.push(name) }];
  watchCommands(client, () => ({ database: 'main', listeners }));

  await items.findOne({ $where: 'sleep(2000) || true' });
  const tail = items.find({}, { tailable: true, awaitData: true, maxAwaitTimeMS: 1000 });
  await tail.next();
  await tail.tryNext();

  expect(heard).toEqual(['find', 'find', 'getMore']);
  expect(costs.finish()).toMatchObject([{ database: 'main', commands: 2, heavy: { commands: 1 } }]);
});

test('the commands of a driver that is not held are still timed and announced', async () => {
  const client = await new MongoClient(uri(), { monitorCommands: true }).connect();
  onTestFinished(() => client.close());
  for (const one of client.topology.s.servers.values()) one.command = (...args) => unheld.apply(one, args);
  const use = createMongoDatabases({
    deployment: deploymentOf(`${MAIN}buckets: {work: [job]}`),
    readConnectionString: async () => uri(),
    connect: { main: () => client },
    log: console,
  });
  const guard = guardOf();
  const job = use.begin(['main:write'], () => {}, guard);
  await job.run(() =>
    client
      .db()
      .collection('unheld')
      .updateMany({ n: 0 }, { $set: { n: 1 } }),
  );
  expect(await job.finish({ abort: false })).toMatchObject({ databaseMeasured: true });
  expect(guard).toMatchObject({ announced: ['main:write'], asked: [] });
});

test('an unknown driver is left as it is, and named', () => {
  const databases = createMongoDatabases({ deployment: deploymentOf(`${MAIN}buckets: {work: [job]}`), log: console });
  const command = vi.fn();
  const Server = { prototype: { command } };
  expect(databases.unknownDrivers()).toEqual([]);
  globalThis[Symbol.for(DRIVERS_KEY)].push({ version: '8.0.0', Server });
  expect([databases.unknownDrivers(), Server.prototype.command]).toEqual([['8.0.0'], command]);
});
