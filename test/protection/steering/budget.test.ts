import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { budgetFor } from '../../../functions/protection/steering/budget.js';

/** The budget after rounds of `[load, pressure]`, five seconds apart. */
function after(rounds, more = {}) {
  const input = { kind: 'mongodb', lagMillis: 10_000, jobMillis: 200, floors: 2, ...more };
  return rounds.reduce(
    ({ memory }, [load, pressure], index) => budgetFor(memory, { ...input, at: 1e12 + 5000 * index, load, pressure }),
    { memory: {} },
  );
}
const stay = (load, pressure, rounds = 8) => Array(rounds).fill([load, pressure]);
const amount = (max) => fc.double({ min: 0, max, noNaN: true });

test('more pressure never gives a larger budget, and pressure above the aim shrinks the load', () => {
  fc.assert(
    fc.property(amount(0.9), amount(99), amount(99), amount(500), (outside, one, other, load) => {
      const at = (pressure) => after([...stay(0, outside), ...stay(load, pressure, 3)]);
      expect(at(Math.max(one, other)).load).toBeLessThanOrEqual(at(Math.min(one, other)).load);
      if (one > at(one).aim + 0.01) expect(at(one).load).toBeLessThanOrEqual(load + 0.001);
    }),
  );
});

test('the aim leaves room above any background under 1, and is never over 1', () => {
  fc.assert(
    fc.property(amount(3), (outside) => {
      const { aim } = after(stay(0, outside));
      expect(aim).toBeLessThanOrEqual(1);
      if (outside < 0.99) expect(aim).toBeGreaterThan(outside);
    }),
  );
});

describe('the background', () => {
  test.each([
    ['is the pressure while our jobs are not running', stay(0, 0.5), 0.5],
    ['is not raised by one spike', [...stay(0, 0.1, 20), [0, 5], [0, 5], ...stay(0, 0.1, 3)], 0.1],
    ['is not raised by an onset that activity has yet to show', [...stay(0, 0.1), [0, 0.9], [30, 0.9]], 0.1],
    ['is not raised by a load that stays', [...stay(0, 0.1), ...stay(30, 0.5, 200)], 0.1],
    ['is what a cut leaves behind', [...stay(40, 0.9), ...stay(20, 0.7)], 0.5],
    ['is not guessed from a small cut that lowers the pressure', [...stay(26, 1.1), ...stay(18, 0.85)], 0],
    ['is what a small cut leaves, if that is nearly all', [...stay(30, 0.9), ...stay(20, 0.85)], 0.75],
    ['is none if a cut takes the pressure with it', [...stay(30, 1.5), ...stay(12, 0.6)], 0],
    ['falls with the pressure', [...stay(0, 0.6), ...stay(10, 0.2, 30)], 0.2],
  ])('%s', (_, rounds, expected) => expect(after(rounds).background).toBeCloseTo(expected));

  test('is looked for with a step up, where the floors leave no step down', () => {
    expect([12, 30].map((rounds) => after(stay(12, 0.6, rounds), { floors: 12 }).load > 12)).toEqual([false, true]);
    expect([12, 30].map((rounds) => after(stay(12, 0.6, rounds), { floors: 12 }).mustCut)).toEqual([true, false]);
    const tried = [...stay(12, 0.6, 30), ...stay(19, 0.95, 4)];
    expect(after([...tried, ...stay(12, 0.6, 60)], { floors: 12 }).load).toBeLessThan(12);
  });
});

test('after an overshoot the load stays near what fitted, and is let go over minutes', () => {
  const allowed = (rounds) => after([...stay(0, 0), ...stay(40, 0.6, 4), ...stay(30, 0.025, rounds)]).load;
  expect([6, 60, 120].map((rounds) => Math.round(allowed(rounds) / 10) * 10)).toEqual([30, 60, 120]);
});

test('a load that has long been steady is still cut when the pressure passes the aim', () => {
  const { mustCut, load } = after([...stay(0, 0), ...stay(100, 0.35, 200), ...stay(100, 0.95, 2)]);
  expect([mustCut, load < 70]).toEqual([true, true]);
});

test('a failover leaves a third of the load, and all of it within seven minutes', () => {
  const failover = [...stay(0, 0), ...stay(90, 0.3), ...stay(90, 100, 2)];
  expect(after([...failover, ...stay(30, 0.05, 6)]).load).toBeGreaterThanOrEqual(30);
  expect(after([...failover, ...stay(60, 0.05, 84)]).load).toBeGreaterThanOrEqual(90);
});

test('a metric with a period of an hour keeps a small memory, which still reaches back two lags', () => {
  const lagMillis = 9_010_000;
  const rounds = [...stay(0, 0.5, 3000), ...stay(10, 0.6, 1000)];
  const { memory, background } = after(rounds, { kind: 'metric', lagMillis });
  expect(JSON.stringify(memory).length).toBeLessThan(5000);
  expect(memory.history.at(-1).at).toBe(1e12 + 5000 * (rounds.length - 1));
  expect(memory.history.at(-1).at - memory.history[0].at).toBeGreaterThan(1.95 * lagMillis);
  expect(background).toBe(0.5);
});

test("a trough in the background's swings earns no large raise", () => {
  const swinging = (load, top) => [...stay(load, top, 4), ...stay(load, top - 0.2, 4)];
  expect(after([...swinging(0, 0.75), ...swinging(60, 0.91)]).load).toBeCloseTo(1.2 * 60);
  expect(after([...swinging(0, 0.75), ...swinging(60, 0.76)]).load).toBeGreaterThan(2 * 60);
});

describe('where jobs take five minutes', () => {
  const LONG = { jobMillis: 300_000 };

  test('the lull after a wave earns no large raise', () => {
    const lull = [...stay(0, 0), ...stay(8, 0.3), ...stay(8, 0.03, 30)];
    expect(after(lull).load).toBeGreaterThan(24);
    expect(after(lull, LONG).load).toBeLessThan(12);
  });

  test('a failover that met no load of ours holds up a raise for under two of them', () => {
    const failover = [...stay(0, 0), ...stay(0.5, 100, 2), ...stay(0.5, 0.03, 30), ...stay(8, 0.03, 90)];
    expect(after(failover, LONG).load).toBeGreaterThan(10);
  });

  test('the caution after an overshoot lasts for four of them', () => {
    const allowed = (rounds) => after([...stay(0, 0), ...stay(40, 0.6, 4), ...stay(30, 0.02, rounds)], LONG).load;
    expect(Math.round(allowed(240) / 10) * 10).toBe(60);
  });
});
