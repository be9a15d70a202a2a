/**
 * A hold with many slots and a line. It has one item for each slot that is taken. Every change names the version that it
 * replaces, so only the one who has a slot's latest `Pass` can use it, pass it on or free it, and only once.
 */

import type { Pass } from '../job/marks.js';
import type { Table } from '../ports.js';
import type { TableParts } from '../table/update.js';
import type { View } from './choice.js';
import { freeKeys, isWithin, keysToTry, slotKey } from './choice.js';
import { asSlot } from './from-0.2.0.js';
import type { Holder, Slot } from './slot.js';
import { slotExpiry, standingOf, unstartedHolder } from './slot.js';

/** Stored data, but for `slots`. */
export interface Hold {
  /** A job's passes go by this. */
  name: string;
  partition: string;
  slots: number;
  /** The line of the shelf in which jobs wait for a slot. */
  line: string;
}

/** A job looks at this many slots, so that a start costs the same however many there are. */
const WINDOW = 24;

/** A job that loses a race tries another slot, this many times in all. */
const TRIES = 3;

const keysFrom = (first: number, length: number): string[] => Array.from({ length }, (_, n) => slotKey(first + n));

export async function viewAll(table: Table, { partition, slots }: Pick<Hold, 'partition' | 'slots'>): Promise<View> {
  const items = await table.list<Slot>(partition);
  return { keys: keysFrom(0, slots), items: items.map((item) => ({ ...item, value: asSlot(item.value) })) };
}

/** A few slots, around a key or else at random. With many slots, it misses those that are taken beyond a lowered limit. */
async function viewWindow({ table, random }: TableParts, hold: Hold, around?: string): Promise<View> {
  const { partition, slots } = hold;
  if (slots <= WINDOW) return viewAll(table, hold);
  const number = around !== undefined && isWithin(slots, around) ? Number(around.slice(1)) : random() * slots;
  const first = Math.floor(number / WINDOW) * WINDOW;
  const keys = keysFrom(Math.min(first, slots - WINDOW), WINDOW);
  const range = { from: keys[0] as string, to: keys.at(-1) as string, limit: WINDOW };
  return { keys, items: (await table.page<Slot>(partition, range)).items };
}

/** As `viewWindow`, but while any slot beyond the limit is taken, it takes all of them to tell whether there is room. */
export async function viewSome(parts: TableParts, hold: Hold, around?: string): Promise<View> {
  const { table, clock } = parts;
  const [window, beyond] = await Promise.all([
    viewWindow(parts, hold, around),
    hold.slots > WINDOW ? table.list<Slot>(hold.partition, slotKey(hold.slots)) : [],
  ]);
  const isLowered = beyond.some(({ value }) => standingOf(asSlot(value), clock.now()) !== 'free');
  return isLowered ? viewAll(table, hold) : window;
}

/** A slot as it was read. A null version stands for a slot that has no item. */
export type SeenSlot = { key: string; version: string | null };

export function seenIn({ items }: View, key: string): SeenSlot {
  return { key, version: items.find((item) => item.key === key)?.version ?? null };
}

/** Gives the slot's new pass, unless somebody else has changed the slot. */
export async function writeSlot(
  { table, clock, newId }: TableParts,
  { partition }: Pick<Hold, 'partition'>,
  { key, version: seen }: SeenSlot,
  value: Slot,
): Promise<Pass | undefined> {
  const version = newId();
  const item = { key, value, version, expiresAt: slotExpiry(value, clock.now()) };
  const token = value.holder?.stage === 'waiting' ? value.holder.token : undefined;
  return (await table.put(partition, item, seen)) ? { key, version, token } : undefined;
}

export function freeSlot(table: Table, { partition }: Pick<Hold, 'partition'>, pass: Pass): Promise<boolean> {
  return table.remove(partition, pass.key, pass.version);
}

/** A slot that a job keeps while it waits is written as the job moves. This gives its pass as it is now, if it is still the job's. */
export async function currentPass(
  table: Table,
  { partition }: Pick<Hold, 'partition'>,
  pass: Pass,
): Promise<Pass | undefined> {
  if (pass.token === undefined) return pass;
  const item = await table.get<Slot>(partition, pass.key);
  return item && unstartedHolder(item.value, pass.token) && { ...pass, version: item.version };
}

export interface SlotRequest {
  /** The job, as it is to be written. */
  holder(): Holder;
  /** For the slot that was kept for it. */
  pass: Pass | undefined;
  hadItsTurn: boolean;
}

/** One window is often full by chance, and a job that lines up costs several times what another look does. */
async function viewWithRoom(parts: TableParts, hold: Hold): Promise<View> {
  const view = await viewSome(parts, hold);
  const hasSeenEnough = view.keys.length >= hold.slots || freeKeys(view, parts.clock.now()).length > 0;
  return hasSeenEnough ? view : viewSome(parts, hold);
}

/** Undefined if the job must wait. */
export async function takeSlot(parts: TableParts, hold: Hold, request: SlotRequest): Promise<Pass | undefined> {
  const { table, clock, random } = parts;
  const take = (slot: SeenSlot): Promise<Pass | undefined> =>
    writeSlot(parts, hold, slot, { holder: request.holder() });
  const pass = request.pass && (await currentPass(table, hold, request.pass));
  if (pass && isWithin(hold.slots, pass.key)) {
    const taken = await take(pass);
    if (taken) return taken;
  } else if (pass) await freeSlot(table, hold, pass);

  const view = await viewWithRoom(parts, hold);
  // A job whose consumer crashed comes back without the pass for a slot that it keeps.
  const own = view.items.find(
    ({ key, value }) => isWithin(hold.slots, key) && unstartedHolder(value, request.holder().token),
  );
  const keys = own ? [own.key] : keysToTry(hold.slots, view, request.hadItsTurn, clock.now());
  for (let tries = 0; tries < TRIES && keys.length > 0; tries++) {
    const [key] = keys.splice(Math.floor(random() * keys.length), 1) as [string];
    const taken = await take(seenIn(view, key));
    if (taken) return taken;
  }
  return undefined;
}
