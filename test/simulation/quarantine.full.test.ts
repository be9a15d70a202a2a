/** Floods on the virtual clock: what they cost the application and the neighbours, and whether any verdict is wrong. */
import { describe, expect, test } from 'vitest';
import { quantile } from '../support/statistics.js';
import { BUCKETS, createFlood, FIFTY_READS, LIGHT, SCAN, SHORT_SCAN } from './flood.js';

const HIGH = BUCKETS.replace('work: {', 'work: { priority: high,');
const ONE_IN_TEN = (number) => (number % 10 === 0 ? SCAN : { reads: 1 });

/** With hindsight the heavy jobs have a bucket of their own, fixed at twice the knee. */
async function hindsight(knee = 2) {
  const buckets = `\n  slow: { concurrency: ${2 * knee}, steer: false, leash: false, queues: [export] }`;
  return createFlood({ knee, top: 'quarantine: false', buckets }).flood(['export'], 10);
}

async function busy(options = {}, perSecond = 30) {
  const flood = createFlood(options);
  flood.stream('neighbour', perSecond, LIGHT);
  const stop = flood.stream('export', 1, { reads: 1 });
  await flood.clock.run(70);
  stop();
  return flood;
}

function expectNeighboursSpared({ wait, hops }, world) {
  expect(wait.median).toBeLessThan(2);
  expect(wait.p99).toBeLessThan(10);
  expect(hops).toBeLessThanOrEqual(1.5);
  expect(world.dead()).toEqual([]);
}

test.each([
  { pressure: 0.35, from: 2, to: 15 },
  { pressure: 0.5, from: 2, to: 15 },
  { pressure: 0.35, from: 12, to: 30 },
])('$pressure more pressure, $from s into a flood, does not stop the neighbours', async ({ pressure, from, to }) => {
  let outside = 0;
  const { world, clock, flood } = await busy({ outside: () => outside });
  clock.after(1000 * from, () => (outside = pressure));
  clock.after(1000 * to, () => (outside = 0));
  const result = await flood(['export'], 60);
  expectNeighboursSpared(result, world);
  expect(result.secondsOver(40)).toBe(0);
});

test.each([
  ['normal priority', { buckets: BUCKETS }],
  ['high priority', { buckets: HIGH }],
  ['a knee of 8, without waits for tickets', { knee: 8, tickets: false }],
])('a flood in a busy bucket, twice: %s', async (_, options) => {
  const best = (await hindsight(options.knee)).p99();
  const { world, clock, flood, verdicts, logged } = await busy(options);
  const first = await flood();
  expect(first.blamedAfter[0]).toBeLessThan(15);
  expect(first.secondsOver(5 * best)).toBe(0);
  // The quarantine's cap must climb to a larger knee.
  expect(first.drain).toBeLessThan(options.knee ? 1.4 : 1.2);
  expectNeighboursSpared(first, world);

  await clock.run(100);
  const second = await flood();
  expect(second.secondsOver(5 * best)).toBe(0);
  expect(second.drain).toBeLessThan(1.2);
  expectNeighboursSpared(second, world);
  expect(Math.max(first.p99(), second.p99())).toBeLessThan(2 * best);
  expect([await verdicts(), logged('released')]).toEqual([['export'], []]);
});

test.each([true, false])('a backlog in six buckets shares one floor; waits for tickets: %s', async (tickets) => {
  const names = ['a', 'b', 'c', 'd', 'e', 'f'];
  const buckets = `\n  slow: { concurrency: 200 }${names.map((name) => `\n  ${name}: { queues: [scan_${name}] }`).join('')}`;
  const { clock, flood, verdicts } = createFlood({ buckets, tickets });
  await clock.run(90);
  const queues = names.map((name) => `scan_${name}`);
  const { p99, drain } = await flood(queues);
  expect(await verdicts()).toEqual(queues);
  expect(p99(30)).toBeLessThan(2.5 * (await hindsight()).p99());
  expect(drain).toBeLessThan(1.25);
});

describe('short scans in six buckets, on a server with 12 tickets', () => {
  async function storm(settings) {
    const names = ['a', 'b', 'c', 'd', 'e', 'f'];
    const buckets = names.map((name) => `\n  ${name}: { queues: [scan_${name}], ${settings} }`).join('');
    const flood = createFlood({ top: '', buckets, pool: 12, keepJobLines: true });
    await flood.clock.run(90);
    const queues = names.map((name) => `scan_${name}`);
    const result = await flood.flood(queues, 40, SHORT_SCAN);
    const between = (from, to) =>
      flood.delays.flatMap(({ at, millis }) => (at >= 90 + from && at < 90 + to ? millis : []));
    return { ...flood, ...result, queues, tinyMillis: (from, to) => quantile(between(from, to), 0.5) };
  }

  test('escape blame without the leash', async () => {
    const { clock, database, logged, tinyMillis, blamedAfter, secondsOver } = await storm('leash: false');
    const scans = logged('job').flatMap(({ databaseMillis }) => databaseMillis ?? []);
    expect(quantile(scans.slice(0, 500), 0.5) / tinyMillis(1, 4)).toSatisfy((times) => times > 1.4 && times < 2.5);
    expect(Math.min(...blamedAfter)).toBeGreaterThan(20);
    expect(secondsOver(40)).toBeGreaterThan(8);

    // The load of six buckets at their floors.
    database.change({ foreign: 12 });
    const from = clock.seconds() - 90;
    await clock.run(1);
    expect(tinyMillis(from, from + 1) / 20).toSatisfy((pressure) => pressure > 0.3 && pressure < 0.5);
  });

  test('never reach the application with it', async () => {
    const { secondsOver, verdicts, queues } = await storm('');
    expect([secondsOver(40), await verdicts()]).toEqual([0, queues]);
  });
});

test('40 queues of 25 scans each do no more harm than one', async () => {
  const buckets = `\n  work: { concurrency: 200, queues: [neighbour, export, "scan_*"] }`;
  const { world, flood } = await busy({ top: '', buckets }, 10);
  const { secondsOver, wait } = await flood(
    Array.from({ length: 40 }, (_, number) => `scan_${number}`),
    70,
  );
  expect([secondsOver(40), world.dead()]).toEqual([0, []]);
  expect(wait.p99).toBeLessThan(20);
});

test('a queue that scans for 10 s in every 30 is not blamed for outside load, over 8 seeds', async () => {
  const blamed = [];
  for (let seed = 1; seed <= 8; seed++) {
    const { clock, stream, database, logged } = createFlood({ seed, buckets: seed % 2 ? BUCKETS : HIGH });
    stream('neighbour', 2, LIGHT);
    for (let period = 0; period < 6; period++) {
      const stop = stream('report', 4, SCAN);
      if (period === 4) clock.after(1000 * seed, () => database.change({ foreign: 5 * seed }));
      await clock.run(10);
      stop();
      await clock.run(20);
    }
    blamed.push(...logged('blamed'));
  }
  expect(blamed).toEqual([]);
});

test('a storm from rest, of a queue never seen, is no worse than without a quarantine', async () => {
  // Whether two slots or three are kept at a knee of two is chance, so the figures are means.
  const storms = async (top) => {
    const mean = { p99: 0, drain: 0 };
    for (const seed of [1, 2, 3, 4]) {
      const { clock, flood } = createFlood({ top, seed });
      await clock.run(90);
      const { p99, drain } = await flood();
      mean.p99 += p99() / 4;
      mean.drain += drain / 4;
    }
    return mean;
  };
  const [without, within] = [await storms('quarantine: false'), await storms('quarantine: slow')];
  expect(within.p99).toBeLessThanOrEqual(1.2 * without.p99);
  expect(within.drain).toBeLessThan(1.05 * without.drain);
});

test('a burst of a queue known to be light reaches the ceiling as soon as it would unprotected', async () => {
  const secondsToCeiling = async (top) => {
    const { world, clock, send } = createFlood({ top });
    await send('neighbour', 10, LIGHT);
    await clock.run(150);
    await send('neighbour', 15_000, LIGHT);
    await clock.run(200, () => world.running('work') >= 200);
    return clock.seconds() - 150;
  };
  const unprotected = await secondsToCeiling('quarantine: false\nsteer: false');
  expect(await secondsToCeiling('quarantine: slow')).toBeLessThan(unprotected + 5);
  expect(await secondsToCeiling('quarantine: false')).toBeGreaterThan(unprotected + 20);
});

test('a queue with one heavy job in ten is not released on the other nine', async () => {
  const { clock, send, stream, verdicts, logged } = await busy({}, 10);
  await send('export', 2000, ONE_IN_TEN);
  const stop = stream('export', 1, ONE_IN_TEN);
  await clock.run(500);
  expect([await verdicts(), logged('released')]).toEqual([['export'], []]);

  stop();
  stream('export', 1, { reads: 1 });
  await clock.run(300);
  expect([await verdicts(), logged('blamed').length]).toEqual([[], 1]);
});

test.each([
  [5, 30],
  [0, 44],
])(
  'a queue of %i point reads and a scan of %i ms is released only when the scan has gone',
  async (reads, scanMillis) => {
    const { clock, send, stream, verdicts, logged } = await busy({ buckets: HIGH, tickets: false }, 1);
    await send('export', 2000, { reads, scanMillis });
    const stop = stream('export', 0.5, { reads, scanMillis });
    await clock.run(300);
    expect([await verdicts(), logged('released')]).toEqual([['export'], []]);

    stop();
    stream('export', 0.5, { reads: reads + 1 });
    await clock.run(200);
    expect(await verdicts()).toEqual([]);
  },
);

describe('no verdict is wrong', () => {
  /** Each starts in a busy deployment with a victim of fifty point reads a job, and gives the queues to be blamed. */
  const SCENARIOS = {
    async 'a flood'({ send }, scans) {
      await send('export', scans, SCAN);
      return ['export'];
    },
    async 'one heavy job in ten'({ send }, scans) {
      await send('export', 8 * scans, ONE_IN_TEN);
      return ['export'];
    },
    async 'two culprits'({ send }, scans) {
      for (let part = 0; part < scans; part += 20)
        await Promise.all([send('export', 10, SCAN), send('report', 10, SCAN)]);
      return ['export', 'report'];
    },
    async 'a queue that turns heavy after a deploy'({ stream, database }) {
      stream('export', 12 * database.knee, SCAN);
      return ['export'];
    },
    async 'outside load alone'({ database }) {
      database.change({ foreign: 20 * database.knee });
      return [];
    },
  };

  test.each(Object.keys(SCENARIOS))('%s, over 20 seeds', async (name) => {
    const first = 20 * Object.keys(SCENARIOS).indexOf(name) + 100 * Number(process.env.SEED ?? 0);
    const wrong = [];
    for (let seed = first; seed < first + 20; seed++) {
      const kind = { knee: [2, 4, 8][seed % 3], tickets: seed % 2 === 0, buckets: seed % 4 < 2 ? BUCKETS : HIGH };
      const flood = createFlood({ seed, ...kind });
      flood.stream('neighbour', 8, LIGHT);
      flood.stream('victim', 1, FIFTY_READS);
      flood.stream('export', 1, { reads: 1 });
      // It scans a little all the time, and harms nobody.
      if (name !== 'two culprits') flood.stream('report', 0.5, SCAN);
      // Time for the bucket's cap to rise. At a low one, a flood makes no pressure and so gets no verdict.
      await flood.clock.run(45);
      const guilty = await SCENARIOS[name](flood, 200 * kind.knee);
      await flood.clock.run(20);
      const blamed = await flood.verdicts();
      if (String(blamed) !== String(guilty)) wrong.push({ seed, knee: kind.knee, blamed: flood.logged('blamed') });
    }
    expect(wrong).toEqual([]);
  });
});
