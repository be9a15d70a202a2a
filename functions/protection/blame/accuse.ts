/**
 * Blame is decided in the consumer, since the monitor would hear of a flood too late for the neighbours. After a heavy job
 * that waited for its slot or met pressure, a consumer stores its summary, reads the others' and the line, and asks `blame`.
 * The verdict moves the rest of its batch, and reaches each other consumer as that ends such a job.
 */

import { messageOf } from '../../kernel/base/text.js';
import { waitAtMost } from '../../kernel/base/wait-at-most.js';
import type { Batch, Task } from '../../kernel/delivery/task.js';
import { type Database, type Signal, splitSignal } from '../../kernel/deployment/deployment.js';
import { BLAMED_LOG_MESSAGE } from '../../kernel/deployment/names.js';
import { SETTLE_SECONDS } from '../../kernel/deployment/timeouts.js';
import type { DatabaseReport } from '../../kernel/ports.js';
import { withVerdicts } from '../../kernel/routing/overrides.js';
import { orderFor } from '../../kernel/routing/quarantine.js';
import { createRoutes } from '../../kernel/routing/route.js';
import { stands, type Verdict, verdictKey, verdictOn } from '../../kernel/routing/verdict.js';
import { listVerdictItems, storeVerdict } from '../../kernel/routing/verdicts.js';
import type { Uses } from '../../kernel/services.js';
import { costOn } from '../activity/cost.js';
import { heavyMillisOf } from '../activity/index.js';
import { readHabits } from '../activity/published-habits.js';
import { latestActivity } from '../activity/stored.js';
import { byQueue } from '../activity/summary.js';
import { currentPressure } from '../health/pressure.js';
import { FIRST_SLOTS, readLimits } from '../leash/limit.js';
import { readLine } from '../leash/line.js';
import { blame, CALM, type Culprit, pressureBeside } from './blame.js';
import { databasesOf } from './review.js';

/** A consumer looks into a few jobs in a row, and then seldom, so that a long backlog costs the table little. */
const INQUIRIES = { inARow: 4, earnedPerMilli: 1 / 10_000 };

/** It reads the summaries of this time. */
const WINDOW = { millis: 8000, summaries: 100 };

/** A shorter wait for a slot shows no line. */
const WAIT_MILLIS = 100;

/** No batch waits longer for the table's answers. */
const PATIENCE_MILLIS = 2000;

/** When this many tenants of a queue have a verdict, the fault is the queue's. */
const MOST_TENANTS = 2;

type AccuseParts = Uses<'deployment' | 'table' | 'verdicts' | 'clock' | 'log' | 'newId'>;

/** Call it after each run. Gives the verdict that covers the job, if it was heavy and one stands. Never rejects. */
export type Accuse = (task: Task, report: DatabaseReport) => Promise<Verdict | undefined>;

/** The server's own finding needs no statistics. */
function killedIn({ delivery }: Task, { heavy = [] }: DatabaseReport): Culprit[] {
  const killed = heavy.find(({ why }) => why === 'killed');
  if (!killed) return [];
  const { queue, tenant } = delivery.header;
  const database = splitSignal(killed.signal).resource;
  const commandMillis = Math.round(killed.millis / killed.commands);
  const evidence = {
    jobs: 1,
    heavyCommands: killed.commands,
    commandMillis,
    tinyReadMillis: 0,
    atOnce: 0,
    pressure: 0,
  };
  return [
    {
      queue,
      tenant,
      database,
      evidence,
      reason: `${database} itself killed one of its commands for its cost (code 473).`,
    },
  ];
}

export function createAccuse(parts: AccuseParts): Accuse {
  const { deployment, table, verdicts, clock, log } = parts;
  const databases = databasesOf(deployment);
  const routes = createRoutes(deployment);
  let inquiries = { left: INQUIRIES.inARow, at: clock.now() };

  /** Those in which a job has met a line. Its mates find the slot at hand, but the line is still there. */
  const queued = new WeakSet<Batch>();

  const mayInquire = (): boolean => {
    const at = clock.now();
    const left = Math.min(INQUIRIES.inARow, inquiries.left + (at - inquiries.at) * INQUIRIES.earnedPerMilli);
    inquiries = { left: left >= 1 ? left - 1 : left, at };
    return left >= 1;
  };

  async function verdictFor({ delivery: { header }, overrides }: Task): Promise<Verdict | undefined> {
    return verdictOn(withVerdicts(overrides, await verdicts.get()).verdicts, header.queue, header.tenant);
  }

  const pressureOn = ({ readings, settings, used = new Set() }: Task, { name }: Database): number => {
    const signals = [...settings.uses, ...used].filter((signal) => splitSignal(signal).resource === name);
    return Math.max(0, ...signals.map((signal) => currentPressure(readings, signal, clock.now())));
  };

  async function findCulprits(task: Task, report: DatabaseReport, database: Database): Promise<Culprit[]> {
    const { queue, tenant } = task.delivery.header;
    const signal: Signal | undefined = report.heavy
      ?.filter((tally) => splitSignal(tally.signal).resource === database.name)
      .sort((one, other) => other.millis - one.millis)[0]?.signal;
    const [summaries, habits, limits, places] = await Promise.all([
      latestActivity(parts, clock.now() - WINDOW.millis, WINDOW.summaries),
      readHabits(table),
      readLimits(table),
      signal ? readLine(parts, signal) : [],
    ]);
    const waiters = [{ queue, tenant, bucket: task.batch.bucket.name }, ...places.map(({ value }) => value)];
    return blame({
      database,
      queues: byQueue(summaries),
      line: waiters.filter(
        (one) => one.bucket !== deployment.quarantine || routes.find(one.queue)?.bucket === one.bucket,
      ),
      slots: (signal && limits[signal]) ?? { slots: FIRST_SLOTS },
      signal,
      pressure: pressureOn(task, database),
      habits,
    });
  }

  async function convict({ overrides }: Task, culprits: Culprit[], foundAt: number): Promise<void> {
    const stored = await listVerdictItems(table);
    const standing = stored.map(({ value }) => value).filter(stands);
    const store = async (found: Culprit): Promise<void> => {
      const { queue } = found;
      const others = standing.filter((verdict) => verdict.queue === queue);
      const isCovered = others.some(({ tenant }) => tenant === undefined || tenant === found.tenant);
      const culprit = others.length >= MOST_TENANTS ? { ...found, tenant: undefined } : found;
      const last = stored.find(({ key }) => key === verdictKey(culprit));
      // An operator's release keeps the last verdict, and its query, in view.
      const isReleased =
        last &&
        (orderFor(queue, overrides)?.kind === 'release' || foundAt - (last.value.releasedAt ?? 0) < WINDOW.millis);
      // The environment may have been frozen in between.
      const isOutdated = clock.now() - foundAt > WINDOW.millis;
      // A summary adds up the names that it has no room for under one that is no queue.
      if (isCovered || isReleased || isOutdated || !routes.find(queue, overrides)) return;
      const { tenant, database, reason } = culprit;
      if (await storeVerdict(parts, culprit, last)) log.warn(BLAMED_LOG_MESSAGE, { queue, tenant, database, reason });
    };
    await Promise.all(culprits.map(store));
    verdicts.expire();
  }

  async function inquire(task: Task, report: DatabaseReport, strained: Database[]): Promise<Verdict | undefined> {
    const startedAt = clock.now();
    const known = await verdictFor(task);
    if (known || !mayInquire()) return known;
    verdicts.expire();
    const [latest] = await Promise.all([verdictFor(task), task.batch.activity?.flush()]);
    if (latest) return latest;
    const found = await Promise.all(strained.map((database) => findCulprits(task, report, database)));
    const culprits = [...killedIn(task, report), ...found.flat()];
    if (culprits.length > 0) await convict(task, culprits, startedAt);
    return verdictFor(task);
  }

  return async (task, report) => {
    const wasKilled = killedIn(task, report).length > 0;
    if (heavyMillisOf(report) === 0 && !wasKilled) return undefined;
    const { queue, tenant } = task.delivery.header;
    const known = verdictOn(task.overrides.verdicts, queue, tenant);
    if (known) return known;
    if ((report.slotWaitMillis ?? 0) >= WAIT_MILLIS) queued.add(task.batch);
    const strained = databases.filter((database) => {
      const cost = costOn(database.name, report);
      if (report.heavy && !task.guard?.onlyObserves) return cost && queued.has(task.batch);
      return cost?.heavy && Math.max(pressureBeside(cost, database), pressureOn(task, database)) >= CALM;
    });
    const patienceMillis = Math.min(PATIENCE_MILLIS, task.batch.deadline - SETTLE_SECONDS * 1000 - clock.now());
    if ((strained.length === 0 && !wasKilled) || patienceMillis <= 0) return undefined;

    const failed = (error: unknown): undefined => {
      inquiries = { left: 0, at: clock.now() };
      log.warn('a heavy job could not be looked into', { error: messageOf(error) });
    };
    return waitAtMost(clock, patienceMillis, () => inquire(task, report, strained).catch(failed));
  };
}
