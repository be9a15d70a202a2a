import { describe, expect, test } from 'vitest';
import { addCost, costOf } from '../../../functions/protection/activity/cost.js';
import { noActivity } from '../../../functions/protection/activity/summary.js';
import { blame } from '../../../functions/protection/blame/blame.js';
import { seeded } from '../../simulation/virtual-clock.js';
import { deploymentOf, MAIN } from '../../support/deployment.js';

const [database] = deploymentOf(`${MAIN}buckets: { work: { queues: [one] } }`).resources;
const NOW = 1_000_000;

/** A queue that made these commands, each `[millis, tinyMillis]`, spread over `seconds`. */
function ran(queue, commands, seconds = 1) {
  const costs = commands.map(([millis, tiny], position) => {
    const tinyReads = Math.floor(millis / tiny);
    const endedAt = NOW + (1000 * seconds * position) / commands.length;
    return costOf({ database: 'main', endedAt, millis, tinyReads, tinyMillis: tinyReads ? tinyReads * tiny : millis });
  });
  return { ...noActivity(queue), jobs: commands.length, handlerMillis: 1000, costs: [costs.reduce(addCost)] };
}
const times = (count, command) => Array.from({ length: count }, () => command);
const waiting = (count, queue, more = {}) => times(count, { queue, bucket: 'work', ...more });
const habitOf = (queue, nature) => ({ habits: new Map([[queue, { nature }]]) });
const culprits = (queues, more = {}) =>
  blame({
    database,
    queues,
    line: [],
    slots: { slots: 2 },
    signal: 'main:read',
    pressure: 0,
    habits: new Map(),
    ...more,
  });
const blamed = (queues, more?) => culprits(queues, more).map(({ queue, tenant }) => (tenant ? [queue, tenant] : queue));

describe('with the leash', () => {
  const inSlots = (queue, count, millis, tiny) => ({
    ...ran(queue, times(count, [millis, tiny])),
    slotted: count,
    slottedMillis: count * millis,
  });
  const scans = (queue) => inSlots(queue, 6, 140, 2);
  const line = waiting(20, 'export');

  test('the queue that fills the line is blamed, and not one that waits behind it', () => {
    const queues = [scans('export'), scans('report'), inSlots('victim', 6, 2, 2)];
    expect(culprits(queues, { line: [...line, ...waiting(3, 'report'), ...waiting(20, 'victim')] })).toMatchObject([
      {
        queue: 'export',
        evidence: { heavyCommands: 6, commandMillis: 140, atOnce: 45, slots: 2, signal: 'main:read' },
        reason:
          '6 of its commands on main took 140 ms each, and 43 consumers waited for 2 slots. A tiny read took 2 ms.',
      },
    ]);
  });

  const oneTenant = waiting(18, 'export', { tenant: 'acme' });
  const twoBuckets = [...waiting(5, 'export'), ...waiting(5, 'other', { bucket: 'other' })];
  const atKnee = { slots: { slots: 2, heldBy: 'knee' } };
  test.each([
    ['one tenant', { line: [...oneTenant, ...waiting(2, 'export', { tenant: 'b' })] }, [['export', 'acme']]],
    ['two tenants', { line: [...oneTenant, ...waiting(9, 'export', { tenant: 'b' })] }, ['export']],
    ['a bucket at rest', { line: waiting(5, 'export') }, []],
    ['a line that is short for its slots', { line, slots: { slots: 10 } }, []],
    ['the same, of a queue that was light', { line, slots: { slots: 10 }, ...habitOf('export', 'light') }, ['export']],
    ['two buckets at rest, while the slots grow', { line: twoBuckets }, []],
    ['the same, at the knee', { line: twoBuckets, ...atKnee }, ['export']],
    ['a queue that always scans, while the slots grow', { line, ...habitOf('export', 'heavy') }, []],
    ['the same, at the knee', { line, ...atKnee, ...habitOf('export', 'heavy') }, ['export']],
    ['the same, under pressure', { line, ...atKnee, pressure: 2, ...habitOf('export', 'heavy') }, []],
  ])('%s', (_, more, expected) => expect(blamed([scans('export')], more)).toEqual(expected));

  test('short scans are blamed once the slots are held, and reads that are as slow as the database are not', () => {
    const short = [inSlots('export', 50, 14, 2)];
    const at = [{}, { ...atKnee, pressure: 0.05 }, { ...atKnee, pressure: 0.7 }];
    expect(at.map((more) => blamed(short, { line, ...more }))).toEqual([[], ['export'], []]);
  });
});

describe('without the leash', () => {
  /** Medians on MongoDB 8.0, with 40 scanning. */
  const SCANS = ran('export', times(40, [2375, 406]));

  test('the scan is blamed, and not the job that waited longer', () => {
    const victim = { ...ran('victim', times(1500, [406, 406])), jobs: 30 };
    expect(victim.costs[0].millis).toBeGreaterThan(6 * SCANS.costs[0].millis);
    expect(culprits([SCANS, victim])).toMatchObject([
      { queue: 'export', evidence: { heavyCommands: 40, commandMillis: 2375, tinyReadMillis: 406, atOnce: 29 } },
    ]);
  });

  test('nobody is blamed without pressure, whichever way it is known', () => {
    const calm = [ran('export', times(20, [400, 3]))];
    expect([blamed(calm), blamed(calm, { pressure: 1.5 })]).toEqual([[], ['export']]);
  });

  test('a queue that scans as it always has is only slowed', () =>
    expect(blamed([SCANS], habitOf('export', 'heavy'))).toEqual([]));

  test('several culprits are named together, and a small part is not', () => {
    const queues = [SCANS, ran('report', times(25, [2375, 406])), ran('rare', times(6, [2375, 406]))];
    expect(blamed(queues)).toEqual(['export', 'report']);
    expect(blamed([ran('rare', times(6, [2375, 406]), 8)])).toEqual([]);
  });
});

test('no run of bad luck at the tickets makes a victim a culprit', () => {
  const random = seeded(Number(process.env.SEED ?? 1));
  const wait = () => -400 * Math.log(1 - random());
  const command = () => {
    const millis = wait();
    let tinyReads = 0;
    for (let waited = wait(); waited < millis; waited += wait()) tinyReads++;
    return [millis, millis / Math.max(1, tinyReads)];
  };
  const wrong = times(2000, 0).flatMap(() => {
    const victim = ran('victim', times(5 + Math.floor(100 * random()), 0).map(command));
    const { commands: slotted, millis: slottedMillis } = victim.costs[0];
    const inLine = { pressure: 20, line: waiting(30, 'victim'), slots: { slots: 1, heldBy: 'pressure' } };
    return [...blamed([victim], { pressure: 20 }), ...blamed([{ ...victim, slotted, slottedMillis }], inLine)];
  });
  expect(wrong).toEqual([]);
});
