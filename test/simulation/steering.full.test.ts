import { describe, expect, test } from 'vitest';
import { overrideKey } from '../../functions/kernel/routing/overrides.js';
import { quantile } from '../support/statistics.js';
import { drainsWithNoTimeout } from './matrix-checks.js';
import { createStorm, restedStorm as rested } from './storm.js';

const UNLEASHED = { bulk: 'leash: false' };

const caps = ({ world }) => world.deployment.buckets.map(({ name }) => world.mappingStore.effective(name));

describe('a backlog drains at full speed, near the knee, with no deferrals', () => {
  test.each([
    { knee: 2, jobMillis: 20, seconds: 100 },
    { knee: 2, jobMillis: 200, seconds: 180 },
    { knee: 8, jobMillis: 500, seconds: 180 },
    { knee: 32, jobMillis: 2000, seconds: 300 },
    { knee: 8, jobMillis: 5000, seconds: 600 },
    { knee: 8, jobMillis: 30_000, seconds: 1500 },
  ])('knee $knee, jobs of $jobMillis ms', async ({ seconds, ...options }) => {
    const { drain, deferrals, loads } = await (await rested(options)).drain({ seconds });
    expect(drain).toBeLessThan(1.25);
    expect(quantile(loads, 0.99)).toBeLessThanOrEqual(4);
    expect(deferrals).toBe(0);
  });
});

test('a server that shows little pressure past its knee is still held near it', async () => {
  const { drain, loads } = await (await rested({ knee: 4, jobMillis: 200, sensitivity: 0.2 })).drain({ seconds: 400 });
  expect(quantile(loads, 0.5)).toBeLessThanOrEqual(2.5);
  expect(drain).toBeLessThan(1.1);
});

test.each([
  { metricDelaySeconds: 5, updateDelaySeconds: 15 },
  { metricDelaySeconds: 30, updateDelaySeconds: 60 },
])('the cap does not creep up over a long backlog, with updates $updateDelaySeconds s late', async (delays) => {
  const storm = await rested({ knee: 4, jobMillis: 400, sensitivity: 0.2, ...delays });
  const { drain, loads } = await storm.drain({ seconds: 1500 });
  const late = loads.slice(900, -60);
  expect(quantile(late, 0.5)).toBeLessThanOrEqual(2);
  expect(Math.max(...late)).toBeLessThanOrEqual(3);
  expect(drain).toBeLessThan(1.1);
});

test('a database that grows during a backlog gets a higher cap', async () => {
  const storm = await rested({ knee: 4, jobMillis: 400, sensitivity: 0.2 });
  storm.world.clock.after(120_000, () => storm.database.change({ knee: 16 }));
  const { loads } = await storm.drain({ seconds: 1500 });
  expect(quantile(loads.slice(360), 0.2)).toBeGreaterThanOrEqual(1);
});

test('the brake alone defers, and still floods the database', async () => {
  const storm = await rested({ knee: 2, top: 'steer: false', buckets: UNLEASHED });
  const { done, deferrals, loads } = await storm.drain({ seconds: 120 });
  expect(done).toBe(1);
  expect(deferrals).toBeGreaterThan(1);
  expect(quantile(loads, 0.99)).toBeGreaterThan(10);
});

test('without the leash, a storm that finds the cap at its ceiling is under control within a minute', async () => {
  const { drain, deferrals, loads } = await createStorm({ knee: 2, buckets: UNLEASHED }).drain();
  expect(Math.max(...loads.slice(0, 60))).toBeGreaterThan(10);
  expect(Math.max(...loads.slice(60))).toBeLessThan(4);
  expect(drain).toBeLessThan(1.25);
  expect(deferrals).toBeLessThan(3);
});

test.each([2, 4, 8])('six buckets share one budget at a knee of %i, and low priority ends last', async (knee) => {
  const buckets = { a: '', b: '', c: '', d: '', e: 'priority: low', f: 'priority: low' };
  const { drain, deferrals, loads, finished } = await (await rested({ knee, buckets, jobMillis: 50 * knee })).drain();
  expect(drain).toBeLessThan(1.25);
  expect(deferrals).toBeLessThan(3);
  expect(quantile(loads, 0.5) * knee).toBeLessThanOrEqual(Math.max(12, 3 * knee));
  expect(Math.min(finished.e, finished.f)).toBeGreaterThan(Math.max(finished.a, finished.b, finished.c, finished.d));
});

test('where the floors are too much, low priority stands aside below the pressure at which the brake starts', async () => {
  const buckets = { a: '', b: '', c: '', d: '', e: 'priority: low', f: 'priority: low' };
  const resting = Object.entries(buckets).map(([name, more]) => [name, `idleConcurrency: 2, ${more}`]);
  const storm = await rested({ knee: 3.5, buckets: Object.fromEntries(resting) });
  const { drain, loads, finished } = await storm.drain();
  // The floors add up to 12. The share that is held takes about a minute to reach all of low priority.
  expect(quantile(loads.slice(60, 120), 0.75) * 3.5).toBeLessThan(8.5);
  expect(Math.min(finished.e, finished.f) - Math.max(finished.a, finished.d)).toBeGreaterThan(30_000);
  expect(drain).toBeLessThan(1.15);
});

test('light jobs reach the ceiling at most 90 s later than unprotected, with no deferrals', async () => {
  const reach = async (top) => {
    const { samples, deferrals } = await (await rested({ jobMillis: 4, waitMillis: 2000, top })).drain({
      jobs: 10_000,
      limitSeconds: 140,
    });
    expect(deferrals).toBe(0);
    return samples.findIndex(({ running }) => running === 200);
  };
  const [steered, unprotected] = [await reach(''), await reach('mode: observe')];
  expect(steered).toBeGreaterThan(unprotected);
  expect(steered - unprotected).toBeLessThanOrEqual(90);
});

test('with metrics 30 s late and updates 60 s late, it settles', async () => {
  const storm = await rested({ jobMillis: 1000, metricDelaySeconds: 30, updateDelaySeconds: 60 });
  const { drain, loads } = await storm.drain({ seconds: 900 });
  expect(drain).toBeLessThan(1.25);
  expect(Math.min(...loads.slice(300, -60))).toBeGreaterThanOrEqual(1);
  expect(Math.max(...loads)).toBeLessThan(3.5);
});

test.each([3, 5, 10])("someone else's load of %i times the knee does not starve jobs for ever", async (times) => {
  const storm = await rested({ jobMillis: 1000 });
  storm.database.change({ foreign: times * 8 });
  expect((await storm.drain({ jobs: 200, limitSeconds: 4 * 3600 })).done).toBe(1);
  expect(storm.world.dead()).toEqual([]);
});

test.each([1, 2, 7])('a database that becomes slower gets a lower cap, and stays busy (seed %i)', async (seed) => {
  const storm = await rested({ knee: 16, jobMillis: 1000, seed });
  storm.world.clock.after(200_000, () => storm.database.change({ knee: 4 }));
  const { loads } = await storm.drain({ seconds: 300 });
  expect(Math.max(...loads.slice(320))).toBeLessThan(3.5);
  expect(quantile(loads.slice(320), 0.2)).toBeGreaterThanOrEqual(1);
});

test('it works through refused and failed updates, and undoes a change made behind its back', async () => {
  const ports = ({ mappings }, { random }) => ({
    mappings: {
      get: (bucket) => (random() < 0.3 ? Promise.reject(new Error('throttled')) : mappings.get(bucket)),
      setMaximumConcurrency: (id, cap) =>
        random() < 0.5 ? Promise.resolve('busy') : mappings.setMaximumConcurrency(id, cap),
    },
  });
  const storm = await rested({ jobMillis: 1000, ports });
  storm.world.clock.after(200_000, () => storm.world.mappingStore.update('bulk', 150));
  const { drain, loads } = await storm.drain({ seconds: 600 });
  expect(drain).toBeLessThan(1.25);
  expect(Math.max(...loads.slice(400))).toBeLessThan(3.5);
});

test('a mapping that cannot be read after its update does not keep the others from being read', async () => {
  let lost = false;
  const ports = ({ mappings }) => ({
    mappings: {
      get: (bucket) => (lost && bucket === 'a' ? Promise.reject(new Error('denied')) : mappings.get(bucket)),
      setMaximumConcurrency: (id, cap) => {
        lost = true;
        return mappings.setMaximumConcurrency(id, cap);
      },
    },
  });
  const storm = await rested({ buckets: { a: '', b: '' }, ports });
  storm.world.mappingStore.update('b', 150);
  await storm.world.clock.run(180);
  expect(caps(storm)).toEqual([5, 5]);
});

describe('ceilings', () => {
  test('only buckets that are steered leave theirs', async () => {
    const storm = await rested({
      buckets: { bulk: '', high: 'priority: high', none: 'uses: []', off: 'steer: false' },
    });
    expect(caps(storm)).toEqual([5, 200, 200, 200]);
  });

  test.each(['steer: false', 'mode: observe'])(
    '"%s" restores a cap that an earlier deployment steered',
    async (top) => {
      const storm = createStorm({ top });
      storm.world.mappingStore.update('bulk', 3);
      await storm.world.clock.run(90);
      expect(caps(storm)).toEqual([200]);
    },
  );

  test('a limit pins the cap until it expires', async () => {
    const storm = await rested();
    const { table, clock } = storm.world;
    const value = {
      kind: 'limit',
      scope: 'bucket',
      target: 'bulk',
      concurrency: 40,
      who: 'test',
      at: clock.now(),
      expiresAt: clock.now() + 60_000,
    };
    await table.put('overrides', { key: overrideKey(value), value, version: '1' });
    await clock.run(40);
    expect(caps(storm)).toEqual([40]);
    await clock.run(120);
    expect(caps(storm)).toEqual([5]);
  });
});

test('observe mode holds nothing, and reports what it would have held', async () => {
  const storm = await rested({ knee: 2, top: 'mode: observe', keepJobLines: true });
  expect((await storm.drain({ seconds: 60 })).deferrals).toBe(0);
  expect(storm.world.lines.some(({ wouldDefer }) => /pressure on main:/.test(wouldDefer))).toBe(true);
  const metric = {
    namespace: 'QueueRouter',
    name: 'Deferrals',
    dimensions: { Deployment: 'jobs-default', Bucket: 'bulk' },
  };
  const points = storm.world.metricStore.get(
    { metric, statistic: 'Sum', periodSeconds: 60 },
    0,
    storm.world.clock.now(),
  );
  expect(Math.max(...points.map(({ value }) => value))).toBeGreaterThan(100);
});

test('with "healthSource: table" the brake works and never reads CloudWatch', async () => {
  let reads = 0;
  const ports = ({ metrics }) => ({ metrics: { ...metrics, get: async () => [reads++] } });
  const { done, deferrals } = await (
    await rested({ knee: 2, top: 'steer: false\nhealthSource: table', buckets: UNLEASHED, ports })
  ).drain({
    seconds: 60,
  });
  expect({ done, reads }).toEqual({ done: 1, reads: 0 });
  expect(deferrals).toBeGreaterThan(0);
});

test('jobs that reach the database in waves, minutes after their start, do not time out', () =>
  drainsWithNoTimeout({ knee: 8, kind: '4 minutes elsewhere, then 1', seed: 2 }));
