/** One consumer's calls on the hold of one signal: it queues, takes a slot, keeps it and frees it. */

import { messageOf } from '../../kernel/base/text.js';
import type { Signal } from '../../kernel/deployment/deployment.js';
import { freeKeys, isWithin } from '../../kernel/holds/choice.js';
import type { Holder } from '../../kernel/holds/slot.js';
import type { SeenSlot } from '../../kernel/holds/slots.js';
import { freeSlot, seenIn, viewAll, writeSlot } from '../../kernel/holds/slots.js';
import type { Pass } from '../../kernel/job/marks.js';
import type { Uses } from '../../kernel/services.js';
import { LEASH_PREFIXES } from '../partitions.js';
import { LEASE_MILLIS, lineOf, type Progress, pauseMillis, readLine, type Waiter } from './line.js';

export type SlotParts = Uses<'table' | 'clock' | 'random' | 'newId' | 'log'>;

/** A job's claim to a slot. `key` is its place in the line. */
export interface Claim {
  key: string;
  waiter: Waiter;
}

/** For so long a consumer uses a slot without a look at the line. With many slots, others come free often enough. */
const TURN_MILLIS = { least: 1000, forEachSlot: 20, most: 2000 };

/** The first in line looks most often. For so long it looks only at the slots, so it may beat a newcomer of higher priority. */
const FIRST_MILLIS = 500;

/** A lease grows with the time held, to save writes, up to this. A crash blocks its slot for no longer. */
const LONGEST_LEASE_MILLIS = 20_000;

/** A lease is renewed when this share of it has passed, so that it outlasts one renewal that fails. */
const RENEWAL_SHARE = 1 / 3;

/** A batch of heavy jobs costs two writes, which from a hundred consumers fill a partition. So each holds only this many slots. */
const GROUP_SIZE = 24;

/** Its keys count from zero, and `first` is how many slots come before it. */
interface Group {
  partition: string;
  first: number;
}

export interface SharedSlot {
  isTurnOver(): boolean;
  /** Whether it is still within the limit, and nobody waits who comes before this claim. If so, a new turn begins. */
  mayKeep(claim: Claim): Promise<boolean>;
  free(): Promise<unknown>;
}

/** The calls reject if the table does. */
export interface SharedSlots {
  /** One try. Without a slot, the consumer has a place in the line, and is told when to try again. */
  ask(claim: Claim): Promise<SharedSlot | { pauseMillis: number }>;
  leaveLine(): Promise<unknown>;
}

export function createSharedSlots(
  parts: SlotParts,
  signal: Signal,
  readLimit: (signal: Signal) => Promise<number>,
): SharedSlots {
  const { table, clock, random, newId, log } = parts;
  const line = lineOf(signal);
  let place: (Progress & { key: string; renewAt: number }) | undefined;

  async function countAhead({ key }: Claim): Promise<number> {
    const places = await readLine(parts, signal, key);
    return places.filter((other) => other.key !== key && other.key !== place?.key).length;
  }

  async function take(
    { partition, first }: Group,
    seen: SeenSlot,
    { key, waiter }: Claim,
    slots: number,
  ): Promise<SharedSlot | undefined> {
    const since = clock.now();
    const leaseMillis = (): number => Math.min(LONGEST_LEASE_MILLIS, Math.max(LEASE_MILLIS, 2 * (clock.now() - since)));
    const write = (over: SeenSlot): Promise<Pass | undefined> => {
      const until = clock.now() + leaseMillis();
      const holder: Holder = { token: key, id: key, bucket: waiter.bucket, enqueuedAt: since, stage: 'started', until };
      return writeSlot(parts, { partition }, over, { holder });
    };
    let pass = write(seen);
    if (!(await pass)) return undefined;

    const writeAgain = (current: Pass): Promise<Pass | undefined> =>
      write(current).catch((error) => {
        log.warn('a slot could not be renewed', { signal, error: messageOf(error) });
        return current;
      });
    const renew = (): void => {
      pass = pass.then((current) => current && writeAgain(current));
      cancelRenewal = clock.after(Math.floor(RENEWAL_SHARE * leaseMillis()), renew);
    };
    let cancelRenewal = clock.after(Math.floor(RENEWAL_SHARE * LEASE_MILLIS), renew);
    const { least, forEachSlot, most } = TURN_MILLIS;
    const turnMillis = Math.min(most, Math.max(least, forEachSlot * slots));
    let turnBeganAt = clock.now();
    return {
      isTurnOver: () => clock.now() - turnBeganAt >= turnMillis,
      async mayKeep(claim) {
        const [limit, ahead, current] = await Promise.all([readLimit(signal), countAhead(claim), pass]);
        turnBeganAt = clock.now();
        return current !== undefined && ahead === 0 && isWithin(Math.max(0, limit - first), current.key);
      },
      async free() {
        cancelRenewal();
        const current = await pass;
        return current && freeSlot(table, { partition }, current);
      },
    };
  }

  /** A slot, if more are free than are waited for by those ahead. */
  async function takeIfFree(claim: Claim, slots: number, ahead: number): Promise<SharedSlot | undefined> {
    if (ahead >= slots) return undefined;
    // One group stands for all. Slots beyond a lowered limit are given up at the end of their turn, so they need not be counted.
    const first = slots > GROUP_SIZE ? GROUP_SIZE * Math.floor((random() * slots) / GROUP_SIZE) : 0;
    const partition = `${LEASH_PREFIXES.slots}${signal}#${first}`;
    const view = await viewAll(table, { partition, slots: Math.min(GROUP_SIZE, slots - first) });
    const free = freeKeys(view, clock.now());
    if ((free.length * slots) / view.keys.length <= ahead) return undefined;
    return take({ partition, first }, seenIn(view, free[Math.floor(random() * free.length)] as string), claim, slots);
  }

  async function leaveLine(): Promise<unknown> {
    const left = place;
    place = undefined;
    return left && table.remove(line, left.key);
  }

  return {
    async ask(claim) {
      const { key, waiter } = claim;
      const since = clock.now();
      const isFirst = place?.key === key && place.ahead === 0 && since - place.movedAt < FIRST_MILLIS;
      const [slots, ahead] = await Promise.all([readLimit(signal), isFirst ? 0 : countAhead(claim)]);
      const slot = await takeIfFree(claim, slots, ahead);
      if (slot) return slot;

      if (place?.key !== key) await leaveLine();
      const own = place ?? { key, since, firstAhead: ahead, ahead, movedAt: since, renewAt: 0 };
      if (ahead < own.ahead) own.movedAt = clock.now();
      own.ahead = ahead;
      place = own;
      if (clock.now() >= own.renewAt) {
        own.renewAt = clock.now() + LEASE_MILLIS / 2;
        await table.put(line, { key, value: waiter, version: newId(), expiresAt: clock.now() + LEASE_MILLIS });
      }
      return { pauseMillis: pauseMillis(own, slots, clock.now()) };
    },
    leaveLine,
  };
}
