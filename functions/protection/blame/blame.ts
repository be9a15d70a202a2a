/**
 * Blame: whose heavy commands are piling up. With the leash they pile up in the line for slots, where they tie up
 * consumers that the neighbours need. Without it they pile up in the database.
 *
 * A stop alone is no verdict, since an overload stops its victims too. A candidate's commands were heavy when they ran.
 */
import type { Database, Signal } from '../../kernel/deployment/deployment.js';
import type { Verdict } from '../../kernel/routing/verdict.js';
import { addCosts, type Cost, costOn } from '../activity/cost.js';
import { isMuchOf, type Nature } from '../activity/habits.js';
import type { QueueActivity } from '../activity/summary.js';
import type { SlotLimit } from '../leash/limit.js';
import type { Waiter } from '../leash/line.js';

/** Under this pressure a database is calm. It is just above what steering lets our jobs add. */
export const CALM = 0.5;

/** A few in 100 of a victim's commands look heavy by chance. So it takes this many, or this much time in a calm database. */
const BEYOND_CHANCE = { commands: 5, calmMillis: 250 };

/** A short command is heavy if it takes this many times the database's delay. */
const TIMES_DELAY = 5;

/** A line is long from this many consumers, which is more than a bucket has at rest, and this many for each slot, by the queue's nature. */
const LONG_LINE = { consumers: 6, forEachSlot: { light: 0, unknown: 3, heavy: 6 } };

/** Without the leash: heavy commands at once. The quarantine runs two, so moving fewer would relieve nothing. */
const PILE = 3;

/** A culprit has at least this share of what the worst queue has in the pile. */
const SHARE_OF_WORST = 0.5;

/** A tenant with this share of its queue's part is blamed alone. */
const ONE_TENANT = 0.8;

export interface BlameInput {
  database: Database;
  /** What each queue did in the last few seconds. */
  queues: QueueActivity[];
  /** Who waits for a slot, outside the quarantine bucket. */
  line: Waiter[];
  slots: SlotLimit;
  /** Whose line and slots those are. */
  signal?: Signal;
  /** As the monitor published it. The consumers' own tiny reads show a change sooner. */
  pressure: number;
  habits: ReadonlyMap<string, { nature: Nature }>;
}

export type Culprit = Pick<Verdict, 'queue' | 'tenant' | 'database' | 'reason' | 'evidence'>;

/** Why a queue that has run with no measured commands can be neither blamed nor cleared, and the way out. */
export function cannotTell(queue: string, database: string): string {
  return `Cannot tell whether ${queue} is hurting ${database}: none of its commands were measured. Use job.mongo(), or give your own client to createConsumer as "connect".`;
}

/** The pressure that the tiny reads beside slow commands show. */
export function pressureBeside(cost: Cost | undefined, { thresholds }: Database): number {
  return cost?.slow ? cost.slow.tinyMillis / cost.slow.commands / thresholds.maxDelayMillis : 0;
}

interface Candidate {
  activity: QueueActivity;
  commands: number;
  millis: number;
  /** Its heavy commands in the database at once, if they ran without slots. */
  loose: number;
}

function asCandidate(
  activity: QueueActivity,
  { database, slots }: BlameInput,
  pressure: number,
): Candidate | undefined {
  const { slotted, slottedMillis } = activity;
  const { heavy, slow, millis = 0 } = costOn(database.name, activity) ?? {};
  if (heavy && slow && isMuchOf(heavy.commands, slow.commands) && isMuchOf(heavy.millis, millis)) {
    const loose = slotted > 0 ? 0 : heavy.millis / (heavy.to - heavy.from);
    return { activity, commands: heavy.commands, millis: heavy.millis, loose };
  }
  // A short scan has no tiny reads beside it. By the time that steering holds the slots, the published pressure can serve.
  const isShortScan =
    slots.heldBy !== undefined &&
    isMuchOf(slottedMillis, millis) &&
    slottedMillis / slotted >= TIMES_DELAY * Math.max(1, pressure * database.thresholds.maxDelayMillis);
  return isShortScan ? { activity, commands: slotted, millis: slottedMillis, loose: 0 } : undefined;
}

function countBy<Key>(waiters: Waiter[], keyOf: (waiter: Waiter) => Key): [Key, number][] {
  const counts = new Map<Key, number>();
  for (const waiter of waiters) counts.set(keyOf(waiter), (counts.get(keyOf(waiter)) ?? 0) + 1);
  return [...counts].sort(([, one], [, other]) => other - one);
}

interface Pile {
  atOnce: number;
  tenant?: string;
  /** Completes the reason. */
  words: string;
}

function pileInLine({ activity }: Candidate, input: BlameInput, pressure: number): Pile | undefined {
  const { slots, heldBy } = input.slots;
  const own = input.line.filter(({ queue }) => queue === activity.queue);
  // While the slots are still growing, the buckets of a large database would add up to a long line.
  const line = heldBy ? input.line : input.line.filter(({ bucket }) => bucket === own[0]?.bucket);
  const nature = input.habits.get(activity.queue)?.nature;
  // A queue that always scans waits whenever something else slows the database.
  if (nature === 'heavy' && (heldBy !== 'knee' || pressure >= CALM)) return undefined;
  const long = Math.max(LONG_LINE.consumers, LONG_LINE.forEachSlot[nature ?? 'unknown'] * slots);
  const [[, worst = 0] = []] = countBy(line, ({ queue }) => queue);
  if (line.length < long || own.length < SHARE_OF_WORST * worst) return undefined;
  const [[tenant, count = 0] = []] = countBy(own, (waiter) => waiter.tenant);
  return {
    atOnce: line.length + slots,
    tenant: count >= ONE_TENANT * own.length ? tenant : undefined,
    words: `and ${line.length} consumers waited for ${slots === 1 ? 'the one slot' : `${slots} slots`}`,
  };
}

function pileInDatabase(
  { activity, loose }: Candidate,
  all: Candidate[],
  input: BlameInput,
  pressure: number,
): Pile | undefined {
  const piles = all.map((one) => one.loose);
  const isPiled = piles.reduce((sum, pile) => sum + pile) >= PILE && loose >= SHARE_OF_WORST * Math.max(...piles);
  const isHabit = input.habits.get(activity.queue)?.nature === 'heavy';
  if (pressure < CALM || !isPiled || isHabit) return undefined;
  const atOnce = Math.ceil(loose);
  return {
    atOnce,
    tenant: activity.heavyTenant ?? undefined,
    words: `${atOnce} at once, at a pressure of ${pressure.toFixed(2)}`,
  };
}

export function blame(input: BlameInput): Culprit[] {
  const { database, queues } = input;
  const costs = addCosts(
    [],
    queues.flatMap((activity) => costOn(database.name, activity) ?? []),
  );
  const pressure = Math.max(input.pressure, pressureBeside(costs[0], database));
  const candidates = queues.flatMap((activity) => asCandidate(activity, input, pressure) ?? []);
  const areClear =
    pressure < CALM && candidates.reduce((sum, { millis }) => sum + millis, 0) >= BEYOND_CHANCE.calmMillis;

  return candidates.flatMap((candidate) => {
    const { activity, commands, millis, loose } = candidate;
    if (!areClear && commands < BEYOND_CHANCE.commands) return [];
    const pile =
      loose > 0 ? pileInDatabase(candidate, candidates, input, pressure) : pileInLine(candidate, input, pressure);
    if (!pile) return [];
    const evidence = {
      jobs: activity.jobs,
      heavyCommands: commands,
      commandMillis: Math.round(millis / commands),
      tinyReadMillis: Math.ceil(pressure * database.thresholds.maxDelayMillis),
      atOnce: pile.atOnce,
      ...(loose === 0 && { slots: input.slots.slots, signal: input.signal }),
      pressure: Math.round(pressure * 100) / 100,
    };
    const reason = `${commands} of its commands on ${database.name} took ${evidence.commandMillis} ms each, ${pile.words}. A tiny read took ${evidence.tinyReadMillis} ms.`;
    return { queue: activity.queue, tenant: pile.tenant, database: database.name, reason, evidence };
  });
}
