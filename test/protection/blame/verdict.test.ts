import { expect, test } from 'vitest';
import { decode } from '../../../functions/kernel/job/envelope.js';
import { dispatch } from '../../../functions/kernel/routing/dispatch.js';
import { overridesInForce, withVerdicts } from '../../../functions/kernel/routing/overrides.js';
import { createRoutes } from '../../../functions/kernel/routing/route.js';
import { noActivity } from '../../../functions/protection/activity/summary.js';
import { review } from '../../../functions/protection/blame/review.js';
import { deploymentOf, MAIN } from '../../support/deployment.js';

const deployment = deploymentOf(`${MAIN}quarantine: slow
buckets: { slow: {}, work: { queues: [{ name: export, timeout: 5m, retries: 2 }, report] } }`);
const routes = createRoutes(deployment);
const evidence = { jobs: 10, heavyCommands: 10, atOnce: 8, slots: 2, signal: 'main:read' };
const standing = (...verdicts) =>
  withVerdicts(
    overridesInForce([], deployment, 0),
    verdicts.map((more) => ({ queue: 'export', database: 'main', since: 0, relapses: 0, evidence, ...more })),
  );

/** When the verdict ends, if within ten minutes, given the queue's activity in each round. */
function secondsToRelease(activityAt, verdict = {}, { pressure = 0.1, slots = 2 } = {}) {
  const overrides = standing(verdict);
  let state;
  for (let seconds = 0; seconds < 600; seconds += 5) {
    const { bucket = 'slow', tinyMillis = 1, ...more } = activityAt(seconds);
    const costs = [{ database: 'main', slow: { commands: 1, tinyMillis } }];
    const fresh = [{ bucket, queues: [{ ...noActivity('export'), costs, heldBy: more.cause, ...more }] }];
    const seen = {
      pressures: new Map([['main:read', pressure]]),
      slots: { 'main:read': { slots } },
      recent: [],
      fresh,
    };
    const round = review(state, { deployment, routes, overrides, ...seen, now: seconds * 1000 });
    if (round.releases.length > 0) return seconds;
    state = round.state;
  }
}

const CHEAP = { jobs: 5 };
const scans = (millis, heavyJobs = 5) => ({ jobs: 5, heavyJobs, heavyMillis: heavyJobs * millis });

/** A summary of the onset, in which a tiny read took 200 ms. */
const LATE_SUMMARY = { ...scans(1500), tinyMillis: 200 };

test.each([
  ['cheap jobs', () => CHEAP, {}, 120],
  ['cheap jobs, after a relapse', () => CHEAP, { relapses: 1 }, 240],
  ['no jobs', () => ({ jobs: 0 }), {}, undefined],
  ['jobs that fail at once', () => ({ ...CHEAP, failures: 5 }), {}, undefined],
  ['jobs that an outage stops', () => ({ ...CHEAP, cause: 'outage' }), {}, undefined],
  ['short scans', () => scans(30), {}, undefined],
  ['such scans, and a late summary', (seconds) => (seconds ? scans(30) : LATE_SUMMARY), {}, undefined],
  ['a twentieth of its cost', (seconds) => scans(seconds < 60 ? 600 : 30), {}, 180],
  ['a costly round every minute', (seconds) => (seconds % 60 ? CHEAP : scans(600)), {}, undefined],
  ['cheap jobs of its tenant', () => CHEAP, { tenant: 'acme' }, 120],
  ['cheap jobs of the other tenants', () => ({ ...CHEAP, bucket: 'work' }), { tenant: 'acme' }, undefined],
  ['a deploy that removed its queue', () => ({ jobs: 0 }), { queue: 'gone' }, 0],
])('a verdict, given %s', (_, activityAt, verdict, seconds) => {
  expect(secondsToRelease(activityAt, verdict)).toBe(seconds);
});

test('nothing is proved in an overload', () => {
  expect(secondsToRelease(() => CHEAP, {}, { pressure: 10 })).toBeUndefined();
});

test('a verdict ends when the database proves to have room for far more than piled up', () => {
  expect([31, 32].map((slots) => secondsToRelease(() => scans(600), {}, { slots }))).toEqual([undefined, 0]);
});

test('room for reads does not end the verdict on a write', () => {
  const onWrites = { evidence: { ...evidence, signal: 'main:write' } };
  expect(secondsToRelease(() => scans(600), onWrites, { slots: 64 })).toBeUndefined();
});

test('a new job goes straight to quarantine with its own settings, and takes its turn there by name', () => {
  const overrides = standing({});
  const route = routes.find('export', overrides);
  const job = { queue: 'export', tenant: 'acme', dueAt: 0, payloadJson: '{}' };
  const { stored, message } = dispatch(job, 'id', route, { deployment, overrides, overridesKnown: true, now: 0 });
  expect(route.settings).toMatchObject({ timeoutSeconds: 300, retries: 2 });
  expect([stored.bucket, message.group, decode(message.body).header.tenant]).toEqual(['slow', 'export', 'acme']);
});

test.each([
  ['release', 'quarantine', 'work'],
  ['quarantine', 'release', 'slow'],
])("an operator's newest order wins, though an older %s names the queue exactly", (kind, opposite, bucket) => {
  const order = (kind, target, at) => ({ kind, scope: 'queue', target, who: 'ana', at });
  const orders = [order(kind, 'export', 1), order(opposite, '*', 2), order(kind, 'exp*', 3)];
  expect(routes.find('export', overridesInForce(orders, deployment, 4)).bucket).toBe(bucket);
});
