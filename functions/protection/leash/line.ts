/**
 * The line for a signal's slots. A job that waits here is in the middle of its run, so it cannot wait on the shelf, as for
 * other holds: its consumer writes a place into the table, and looks at those ahead of it. Blame reads the line too.
 */

import type { Priority, Signal } from '../../kernel/deployment/deployment.js';
import type { Item } from '../../kernel/ports.js';
import type { Uses } from '../../kernel/services.js';
import { timeKey } from '../../kernel/table/partitions.js';
import { LEASH_PREFIXES } from '../partitions.js';

/** Who waits. Stored data. */
export interface Waiter {
  queue: string;
  tenant?: string;
  bucket: string;
}

/** A place or a slot that its consumer has not renewed for this long is free. */
export const LEASE_MILLIS = 10_000;

/** One read shows this much of the line. */
const MOST_PLACES = 100;

const PAUSE_MILLIS = { least: 10, forEachPlace: 40, most: 1000 };

const RANKS: Record<Priority, number> = { high: 0, normal: 1, low: 2 };

export const lineOf = (signal: Signal): string => LEASH_PREFIXES.line + signal;

/** By priority, and then by who must give up first. A job keeps its key, so that one that has begun gets to its end. */
export function placeKey(priority: Priority, givesUpAt: number, id: string): string {
  return `${RANKS[priority]} ${timeKey(givesUpAt, id)}`;
}

/** The places up to a key, first to last. It clears those of consumers that have died. */
export async function readLine(
  { table, clock }: Uses<'table' | 'clock'>,
  signal: Signal,
  to = '~',
): Promise<Item<Waiter>[]> {
  const line = lineOf(signal);
  const { items } = await table.page<Waiter>(line, { from: '0', to, limit: MOST_PLACES });
  const lapsed = items.filter(({ expiresAt = 0 }) => expiresAt <= clock.now());
  await Promise.all(lapsed.map(({ key, version }) => table.remove(line, key, version)));
  return items.filter((item) => !lapsed.includes(item));
}

/** How a consumer has fared in the line. */
export interface Progress {
  since: number;
  /** The places ahead of it then, and now. */
  firstAhead: number;
  ahead: number;
  /** When it last gained a place. */
  movedAt: number;
}

/**
 * Half of the wait that is left at the line's pace so far. The front thus looks often, and a long line costs few reads.
 * A consumer that sleeps at the front holds up all behind it, so only a line that stands still allows a long pause there.
 * With many slots, a line that sleeps leaves most of them idle and so stays long. The pauses then begin shorter, and double.
 */
export function pauseMillis({ since, firstAhead, ahead, movedAt }: Progress, slots: number, now: number): number {
  const { least, forEachPlace, most } = PAUSE_MILLIS;
  const leftMillis = ((now - since) / (1 + Math.max(0, firstAhead - ahead))) * (ahead + 0.5);
  const allowedMillis = Math.max(forEachPlace * (ahead + 0.5), (now - movedAt) / 8);
  const doublingMillis = Math.max((2 * forEachPlace * (ahead + 0.5)) / slots, now - since);
  return Math.max(least, Math.min(leftMillis / 2, allowedMillis, doublingMillis, most));
}
