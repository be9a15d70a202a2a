/** What a tracked job's end keeps, and that a cancel outlasts a failure and a retry. */
import { describe, expect, test } from 'vitest';
import { createBlanker } from '../../functions/kernel/base/secret-values.js';
import { showJob } from '../../functions/operations/catalogue/one-job.js';
import { findJobs } from '../../functions/operations/catalogue/search.js';
import { createConsume } from '../../functions/runtime/consumer.js';
import { createRouter } from '../../functions/runtime/router.js';
import { tenantWorld } from './tenant-world.js';

describe('a result', () => {
  const LIMIT = 262_144;

  async function returning(result: unknown) {
    const stage = tenantWorld(() => result);
    await stage.client.enqueue('tracked', {}, { id: 'x' });
    await stage.clock.run(5);
    return { ...stage, status: await stage.client.get('x') };
  }

  test.each([
    ['19 KB', { rows: 'x'.repeat(19_000) }],
    ['256 KB of quotes', '"'.repeat((LIMIT - 2) / 2)],
  ])('of %s is kept whole, and no list reads it', async (_, result) => {
    const { status, world, table, client, passDays } = await returning(result);
    expect(status).toEqual({ id: 'x', queue: 'tracked', state: 'done', attempts: 1, result });
    expect((await showJob(world.connection, 'x')).result).toEqual(result);
    table.calls.length = 0;
    const lists = [
      (await findJobs(world.connection, {}, { limit: 10 })).jobs[0],
      (await findJobs(world.connection, { list: 'tracked' }, {})).jobs[0],
    ];
    for (const listed of lists) expect(listed.resultOmitted).toContain('too many for a list');
    expect(table.calls.filter((where) => where.includes('result'))).toEqual([]);
    expect(JSON.stringify(world.table.peek('job#x')).length).toBeLessThan(1000);
    await passDays(6.9);
    expect((await client.get('x')).result).toEqual(result);
  });

  test.each([
    ['over 256 KB', 'x'.repeat(LIMIT - 1), `it takes ${LIMIT + 1} bytes as JSON, and the limit is ${LIMIT}`],
    ['a Map', new Map([[1, 2]]), 'Map'],
    ['a Set within', { tags: new Set([1]) }, '"tags"'],
    ['NaN within', { mean: Number.NaN }, 'NaN'],
    ['a Buffer', Buffer.from('x'), 'Buffer'],
    ['a BigInt', 1n, 'bigint'],
  ])('that is %s is left out, and get says why', async (_, result, why) => {
    const { status } = await returning(result);
    expect(status).toMatchObject({ state: 'done', resultOmitted: expect.stringContaining(why) });
    expect(status).not.toHaveProperty('result');
  });

  test('of the largest job reaches its record through SQS when the table refuses the end', async () => {
    // SQS takes these only as escapes, which makes them three times as long.
    const result = '🎉'.repeat((LIMIT - 4) / 4);
    const { client, clock, table, runs } = tenantWorld(() => {
      table.isDown = true;
      return result;
    });
    await client.enqueue('tracked', 'p'.repeat(1_030_000), { id: 'x' });
    await clock.run(120);
    table.isDown = false;
    await clock.run(300);
    expect([runs.length, (await client.get('x')).result === result]).toEqual([1, true]);
  });

  test('and progress are not altered for the value of a secret, though an error is', async () => {
    const blank = createBlanker(['eu-central-1']);
    const handle = async (fails, job) => {
      await job.progress({ region: 'eu-central-1' });
      if (fails) throw new Error('in eu-central-1');
      return 'stored in eu-central-1';
    };
    const { client, clock } = tenantWorld(handle, { createConsume: (parts) => createConsume({ ...parts, blank }) });
    for (const fails of [false, true]) await client.enqueue('tracked', fails, { id: `${fails}` });
    await clock.run(5);
    expect([await client.get('false'), await client.get('true')]).toMatchObject([
      { progress: { region: 'eu-central-1' }, result: 'stored in eu-central-1' },
      { error: 'in [secret]' },
    ]);
  });
});

test.each([
  ['awaited', (_, job) => job.progress({ seen: new Set([1]) })],
  ['not awaited', (_, job) => void job.progress(0 / 0)],
])('progress that JSON would change fails its job, if it is %s', async (_, handle) => {
  const { client, clock } = tenantWorld(handle);
  await client.enqueue('tracked', {}, { id: 'x' });
  await clock.run(5);
  expect((await client.get('x')).error).toContain('job.progress cannot store this value');
});

describe.each([
  ['throws', () => Promise.reject(new Error('broken'))],
  ['gives up', (job) => job.giveUp('no')],
])('a job with no retries that is cancelled as it runs, and then %s', (_, fail) => {
  const WAYS = {
    'a tracked job': (client) => client.enqueue('tracked', {}, { id: 'x' }),
    "a group's member": (client) => client.enqueueGroup([{ queue: 'plain', payload: {} }], { id: 'x' }),
  };

  async function play(way: string, { isCancelled, breaksTable }) {
    const stage = tenantWorld(async (_, job) => {
      if (isCancelled) await job.cancel('x');
      stage.table.isDown = breaksTable;
      return fail(job);
    });
    await WAYS[way](stage.client);
    await stage.clock.run(60);
    stage.table.isDown = false;
    await stage.clock.run(300);
    expect([stage.runs.length, stage.world.waiting()]).toEqual([1, []]);
    return { ...stage, status: await stage.client.get('x') };
  }

  describe.each(Object.keys(WAYS))('%s', (way) => {
    test.each([false, true])('is cancelled, and not dead (the table goes down: %s)', async (breaksTable) => {
      const { status, deaths, world } = await play(way, { isCancelled: true, breaksTable });
      expect([status.state, status.group?.dead ?? 0, deaths, world.dead()]).toEqual(['cancelled', 0, [], []]);
    });

    test('is dead once the table is back, with its error, if nobody had cancelled it', async () => {
      const { deaths, world } = await play(way, { isCancelled: false, breaksTable: true });
      expect(deaths).toHaveLength(1);
      expect(world.dead()).toMatchObject([
        { header: { attempts: 1, error: { message: expect.stringMatching(/^(broken|no)$/) } } },
      ]);
      expect(world.dead()[0].header).not.toHaveProperty('dying');
    });
  });
});

describe('the dead member of a group, when it is retried', () => {
  const MEMBERS = [
    { queue: 'plain', payload: 'dies' },
    { queue: 'plain', payload: 'waits', delaySeconds: 100 },
  ];

  function setUp() {
    const stage = tenantWorld((_, job) => (stage.runs.length === 1 ? job.giveUp('no') : undefined));
    return stage;
  }

  test.each([6, 12, 170])('is dropped on day %i if the group was cancelled', async (day) => {
    const { client, clock, passDays, retryDead, payloads, world } = setUp();
    await client.enqueueGroup(MEMBERS, { id: 'g' });
    await clock.run(5);
    await client.cancel('g');
    await passDays(day);
    expect(world.dead()).toHaveLength(1);
    await retryDead();
    expect([payloads(), world.waiting(), world.dead()]).toEqual([['dies'], [], []]);
  });

  test('runs on day 170 if the group had completed', async () => {
    const { client, passDays, retryDead, payloads } = setUp();
    await client.enqueueGroup(MEMBERS, { id: 'g' });
    await passDays(170);
    await retryDead();
    expect(payloads()).toEqual(['dies', 'waits', 'dies']);
  });

  test('is dropped if the group was abandoned, and another has taken its id', async () => {
    const { client, clock, world, operate, passDays, retryDead, payloads } = setUp();
    const firstPage = { id: 'g', size: 2, jobs: MEMBERS.slice(0, 1) };
    await createRouter(world.connection).calls().enqueueGroup(JSON.stringify(firstPage));
    await clock.run(1000);
    await operate(world.runChores(15));
    expect((await client.get('g')).state).toBe('dead');
    await client.enqueueGroup([{ queue: 'plain', payload: 'anew' }], { id: 'g' });
    await passDays(0);
    await retryDead();
    expect(payloads()).toEqual(['dies', 'anew']);
  });
});
