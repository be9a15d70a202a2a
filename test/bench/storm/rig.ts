/** What every trial runs on: a restarted mongod, a new local stack with its caps at rest, and the application's reads. */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { createClient } from '../../../functions/client/index.js';
import { listVerdicts } from '../../../functions/kernel/routing/verdicts.js';
import { startStack } from '../../../functions/local/stack.js';
import { parseJobLine } from '../../../functions/local/tally.js';
import { readMonitorState } from '../../../functions/protection/monitor/state.js';
import { deploymentOf } from '../../support/deployment.js';
import { quantile } from '../../support/statistics.js';

export const CEILING = 200;

const PATIENCE_SECONDS = 120;

/** Rejects if that does not come about. */
export async function until(what, isSo) {
  const deadline = Date.now() + PATIENCE_SECONDS * 1000;
  do {
    if (Date.now() > deadline) throw new Error(`Waited ${PATIENCE_SECONDS} s for ${what}.`);
    await sleep(500);
  } while (!(await isSo()));
}

const here = (name: string) => fileURLToPath(new URL(name, import.meta.url));

export const round = (value?: number) => (value === undefined ? undefined : Math.round(value * 100) / 100);

/** `reads` are pairs of when one was due and how long it took. This gives the times of those due in a span. */
export function readsBetween(reads, from, to) {
  return reads.filter(([at]) => at >= from && at < to).map(([, millis]) => millis);
}

export const p99Of = (values) => round(quantile(values, 0.99));

export async function startRig(mongod, yaml, { warm, metricDelaySeconds, updateDelaySeconds, intercept }, onJob) {
  // A pool that an earlier trial has grown would flatter this one.
  await mongod.signal('SIGKILL');
  await mongod.restart();
  await warm();

  const stack = await startStack({
    deployment: deploymentOf(yaml),
    jobs: here('jobs.ts'),
    mongo: { main: mongod.uri },
    metricDelaySeconds,
    intercept,
    onLine(line) {
      const job = parseJobLine(line);
      if (job) onJob(job);
    },
  });
  const foreground = fork(here('foreground.ts'), [mongod.uri]);
  const { mappings } = stack.services;
  const monitor = async () => (await readMonitorState(stack.table))?.value;

  /** The monitor has reported, and every cap is where steering wants it. */
  async function isSettled() {
    const targets = (await monitor())?.control.targets;
    return targets?.every(({ bucket, cap, update }) => mappings.effective(bucket) === cap && !update);
  }
  const answer = () => once(foreground, 'message', { signal: AbortSignal.timeout(PATIENCE_SECONDS * 1000) });
  async function stop() {
    foreground.kill();
    await stack.stop();
  }
  try {
    await Promise.all([answer(), until('the caps to settle', isSettled)]);
  } catch (error) {
    await stop();
    throw error;
  }
  const blamed = new Set();

  return {
    stack,
    /** The bucket that the product adds. */
    quarantine: stack.services.deployment.quarantine,
    client: createClient({ url: stack.url }),
    /** Until this is called, updates of mappings take effect at once, so that a trial reaches its start sooner. */
    delayUpdates() {
      mappings.delayMillis = updateDelaySeconds * 1000;
    },
    /** One second of a timeline. */
    async sample(buckets) {
      const sum = (of) => buckets.reduce((total, name) => total + of(name), 0);
      for (const { queue } of await listVerdicts(stack.table)) blamed.add(queue);
      const { watch, control } = (await monitor()) ?? {};
      const pressure = round(watch?.signals['main:read']?.health.pressure);
      const [{ slots, inUse, heldBy } = {}] = Object.values(control?.steering?.slots ?? {});
      return { running: sum(stack.running), cap: sum(mappings.effective), slots, inUse, heldBy, pressure };
    },
    async reads() {
      foreground.send('report');
      return (await answer())[0];
    },
    /** How many queues have had a verdict in any sample, but for these. */
    wronglyBlamed: (culprits) => [...blamed].filter((queue) => !culprits.includes(queue)).length,
    stop,
  };
}

/** Every fifth second, with the p99 of the five. */
export function timelineOf(seconds, p99Between) {
  return seconds.flatMap((second, index) =>
    index % 5 === 4 ? { ...second, p99Millis: p99Between(index - 4, index + 1) } : [],
  );
}
