/** One decision at a time. test/simulation/steering.full.test.ts closes the loop. */
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { overridesInForce } from '../../../functions/kernel/routing/overrides.js';
import { noEndedJobs } from '../../../functions/protection/activity/work.js';
import { shareOut } from '../../../functions/protection/steering/shares.js';
import { steer } from '../../../functions/protection/steering/steer.js';
import { deploymentOf, MAIN } from '../../support/deployment.js';

const deployment = deploymentOf(`${MAIN}quarantine: false
buckets:
  urgent: {priority: high, concurrency: 30, queues: [a]}
  free: {uses: [], concurrency: 40, queues: [b]}
  usual: {concurrency: 200, minConcurrency: 3, queues: [c]}
  bulk: {priority: low, concurrency: 100, queues: [d]}`);

const overrides = overridesInForce([], deployment, 0);

const amount = (max) => fc.double({ min: 0, max, noNaN: true });
const use = fc.record({
  cap: fc.option(fc.integer({ min: 2, max: 1000 }), { nil: undefined }),
  updating: fc.boolean(),
  busy: amount(300),
  working: amount(300),
  loads: fc.record({ 'main:read': amount(300) }, { requiredKeys: [] }),
  braked: fc.boolean(),
  runningForMillis: fc.nat(900_000),
  ended: fc.record({
    count: fc.nat(50),
    ...Object.fromEntries(['handler', 'database', 'allowed', 'longest'].map((name) => [`${name}Millis`, fc.nat(1e6)])),
  }),
});
const round = fc.record({
  pressure: fc.option(fc.oneof(amount(2), amount(100)), { nil: undefined }),
  uses: fc.tuple(use, use, use, use),
  seconds: fc.integer({ min: 0, max: 200 }),
});

test('whatever it sees, caps stay within floor and ceiling, and unsteered buckets at the ceiling', () => {
  fc.assert(
    fc.property(fc.array(round, { minLength: 1 }), (rounds) => {
      let [state, now] = [undefined, 1e12];
      for (const { pressure, uses, seconds } of rounds) {
        now += seconds * 1000;
        const live = new Map(deployment.buckets.map(({ name }, index) => [name, uses[index]]));
        const pressures = new Map(pressure === undefined ? [] : [['main:read' as const, pressure]]);
        const result = steer(state, { deployment, overrides, pressures, uses: live, now });
        state = JSON.parse(JSON.stringify(result.state));
        for (const { name, concurrency, minConcurrency } of deployment.buckets) {
          const { cap, update } = result.targets.find(({ bucket }) => bucket === name);
          expect(Number.isInteger(cap)).toBe(true);
          expect(cap).toBeLessThanOrEqual(concurrency);
          expect(cap).toBeGreaterThanOrEqual(['urgent', 'free'].includes(name) ? concurrency : minConcurrency);
          if (live.get(name).updating || live.get(name).cap === cap) expect(update).toBe(false);
        }
      }
    }),
  );
});

test('a budget is shared without excess, and low priority gets more than its floor only when the others are served', () => {
  const claim = fc.record({ priority: fc.constantFrom('normal', 'low'), floor: amount(5), wanted: amount(200) });
  fc.assert(
    fc.property(amount(500), fc.array(claim), (budget, claims) => {
      const grants = shareOut(budget, claims);
      const sum = (values) => values.reduce((total, value) => total + value, 0);
      const floors = claims.map(({ floor, wanted }) => Math.min(floor, wanted));
      expect(sum(grants)).toBeCloseTo(Math.max(sum(floors), Math.min(budget, sum(claims.map(({ wanted }) => wanted)))));
      const short = claims.some(
        ({ priority, wanted }, index) => priority === 'normal' && grants[index] < wanted - 1e-6,
      );
      for (const [index, { priority }] of claims.entries()) {
        expect(grants[index]).toBeGreaterThanOrEqual(floors[index]);
        if (short && priority === 'low') expect(grants[index]).toBeCloseTo(floors[index]);
      }
    }),
  );
});

test.each([
  { hasCulprit: true, heavy: 3, light: 0.3, isCut: false },
  { hasCulprit: true, heavy: 3, light: 60, isCut: true },
  { hasCulprit: false, heavy: 3, light: 0.3, isCut: true },
])('pressure over the aim cuts the slots, and a cap unless a culprit explains it: %j', (given) => {
  const { hasCulprit, heavy, light, isCut } = given;
  const use = { cap: 200, updating: false, braked: false, runningForMillis: 0, ended: noEndedJobs(), busy: 110 };
  let result;
  for (const [index, pressure] of [0.02, 0.02, 0.02, 0.02, 0.7].entries()) {
    const share = pressure > 0.5 ? 1 : 0;
    const load = share * heavy;
    const slots = new Map([['main:read', { load, held: load, waiting: 40 * share, commands: 0, commandMillis: 0 }]]);
    const uses = new Map([['usual', { ...use, working: 70, slots, loads: { 'main:read': load + share * light } }]]);
    const pressures = new Map([['main:read' as const, pressure]]);
    const previous = result && { ...result.state, slots: { 'main:read': { slots: 3, inUse: 0, waiting: 0 } } };
    const now = 1e12 + 5000 * index;
    result = steer(previous, { deployment, overrides, pressures, uses, slotUses: slots, hasCulprit, now });
  }
  expect([result.state.slots['main:read'].slots, result.targets[0].cap < 200]).toEqual([2, isCut]);
});

describe('a cap at its floor that shows no use', () => {
  const idle = { updating: false, braked: false, runningForMillis: 0, ended: noEndedJobs() };
  const after = (rounds) => {
    let result;
    for (const [index, [inUse, pressure]] of rounds.entries()) {
      const uses = new Map([['bulk', { ...idle, cap: 2, busy: inUse, working: inUse, loads: { 'main:read': inUse } }]]);
      const pressures = new Map([['main:read' as const, pressure]]);
      result = steer(result?.state, { deployment, overrides, pressures, uses, now: 1e12 + 5000 * index });
    }
    return result.targets[0].cap;
  };
  const quiet = (pressure) => Array(12).fill([0, pressure]);

  test('returns to the idle cap', () => expect(after([[2, 0.3], ...quiet(0.3)])).toBe(5));
  test('stays after one missing report', () => expect(after([[2, 0.3], quiet(0.3)[0]])).toBe(2));
  test('stays while the pressure leaves no room', () => expect(after([[2, 1.1], ...quiet(1.1)])).toBe(2));
});

describe('while pressure is unknown', () => {
  const START = 1e12;
  const full = { updating: false, braked: false, runningForMillis: 0, ended: noEndedJobs() };
  const usesAt = (cap) => new Map([['usual', { ...full, cap, busy: cap, working: cap, loads: { 'main:read': cap } }]]);
  const inForce = (change) => overridesInForce([{ ...change, who: 'test', at: START }], deployment, START);
  const seen = (pressure, cap, fixed = overrides) => {
    const pressures = new Map([['main:read' as const, pressure]]);
    return steer(undefined, { deployment, overrides: fixed, pressures, uses: usesAt(cap), now: START });
  };
  const blindCaps = (first, cap = 7, fixed = overrides) => {
    let state = first;
    return [5, 300, 86_400].map((seconds) => {
      const now = START + seconds * 1000;
      const result = steer(state, { deployment, overrides: fixed, pressures: new Map(), uses: usesAt(cap), now });
      state = JSON.parse(JSON.stringify(result.state));
      return result.targets[0].cap;
    });
  };

  test.each([
    { kind: 'limit', scope: 'bucket', target: 'usual', concurrency: 7 },
    { kind: 'force', scope: 'resource', target: 'main', state: 'overloaded' },
  ])('a cap stays after a $kind has ended', (change) => {
    expect(blindCaps(seen(0.4, 7, inForce(change)).state)).toEqual([7, 7, 7]);
  });

  test('a cut that Lambda has yet to accept is still made', () => {
    const { state, targets } = seen(5, 100);
    expect(targets[0].cap).toBeLessThan(50);
    expect(blindCaps(state, 100)).toEqual(Array(3).fill(targets[0].cap));
  });

  test('a cap that a deploy has raised goes back', () => expect(blindCaps(seen(0.1, 7).state, 200)).toEqual([7, 7, 7]));

  test('an operator who forces the resource healthy gets the ceiling', () => {
    const healthy = inForce({ kind: 'force', scope: 'resource', target: 'main', state: 'healthy' });
    expect(blindCaps(seen(5, 7).state, 7, healthy)).toEqual([200, 200, 200]);
  });

  test('a cap stays although its resource has a new name', () => {
    const { state } = seen(0.1, 7);
    expect(blindCaps({ ...state, seen: ['former:read'] })).toEqual([7, 7, 7]);
  });

  test('a resource that has never been seen holds nothing back', () =>
    expect(blindCaps(undefined, 200)).toEqual([200, 200, 200]));

  test('a cap stays whatever an earlier release stored', () => {
    const buckets = { usual: { cap: 7, changedAt: 0, raisedAt: 0, peak: 7, weight: 1 } };
    expect(blindCaps({ at: START, signals: { 'main:read': { background: 0 } }, buckets })).toEqual([7, 7, 7]);
  });
});

test('the worked example of docs/protection.md', () => {
  const rows = [...readFileSync('docs/protection.md', 'utf8').matchAll(/^\| (\d+) \| (0\.\d+) \|/gm)];
  let [state, now] = [undefined, 1e12];
  /** The cap that is set within half a minute. */
  function next(cap, working, pressure) {
    const use = { cap, updating: false, braked: false, runningForMillis: 0, ended: noEndedJobs() };
    const uses = new Map([['usual', { ...use, busy: working, working, loads: { 'main:read': working } }]]);
    const pressures = new Map([['main:read' as const, pressure]]);
    for (let round = 0; round < 6; round++) {
      now += 5000;
      const result = steer(state, { deployment, overrides, pressures, uses, now });
      state = result.state;
      if (result.targets[0].update) return result.targets[0].cap;
    }
    return cap;
  }
  next(5, 0, 0.3);
  const caps = rows.map(([, cap]) => Number(cap));
  expect(caps).toHaveLength(4);
  expect(rows.map(([, , pressure], row) => next(caps[row], caps[row], Number(pressure)))).toEqual([
    ...caps.slice(1),
    caps.at(-1),
  ]);
});
