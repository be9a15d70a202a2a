/**
 * The slots that one process has of one signal. Each serves one command at a time, of any of its jobs. A slot is kept from
 * one command to the next, so that a run of heavy commands costs the table little.
 */

import { messageOf } from '../../kernel/base/text.js';
import { waitAtMost } from '../../kernel/base/wait-at-most.js';
import type { Uses } from '../../kernel/services.js';
import type { Claim, SharedSlot, SharedSlots } from './shared-slots.js';

/** A slot that no command has asked for in this time is freed. */
const IDLE_MILLIS = 25;

/** A table that takes longer counts as down, and is then left alone for a while. */
const TABLE = { patienceMillis: 2000, downMillis: 5000 };

/** The longest that an invocation waits for its slots to be freed. Their leases free them otherwise. */
const CLOSING_MILLIS = 500;

export interface Request extends Claim {
  /** The process takes no more than these. A command without a connection would only keep its slot from others. */
  mostSlots: number;
  /** The command may go. It calls `giveBack` once, when it has ended. */
  grant(giveBack: () => void): void;
  /** Begins to count a slot as held, and gives the call that ends that. */
  countHeld(): () => void;
}

export interface Pool {
  /** Gives the call that withdraws the request. */
  request(request: Request): () => void;
  /** Frees what is not in use, before the process is frozen. Never rejects. */
  close(): Promise<unknown>;
}

interface Slot {
  /** Absent for the one that a process allows itself while the table is down. */
  shared?: SharedSlot;
  isBusy: boolean;
  stopCounting(): void;
  cancelIdle?(): void;
}

export function createPool({ clock, log }: Uses<'clock' | 'log'>, shared: SharedSlots): Pool {
  const requests: Request[] = [];
  const slots = new Set<Slot>();
  const underWay = new Set<Promise<unknown>>();
  let isServing = false;
  let downUntil = 0;
  let wake = (): void => {};

  const isDown = (): boolean => clock.now() < downUntil;
  const woken = (): Promise<void> => new Promise((resolve) => (wake = resolve));
  const idleSlot = (): Slot | undefined => [...slots].find(({ isBusy }) => !isBusy);

  function noteDown(error: unknown): undefined {
    if (!isDown()) log.warn('heavy commands go on one at a time, without slots', { error: messageOf(error) });
    downUntil = clock.now() + TABLE.downMillis;
  }

  /** Undefined if the table fails or is slow. `tooLate` gets an answer that comes after that. */
  async function fromTable<Answer>(
    call: Promise<Answer>,
    tooLate?: (answer: Answer) => void,
  ): Promise<Answer | undefined> {
    const answer = await waitAtMost(clock, TABLE.patienceMillis, () => call).catch(noteDown);
    if (answer !== undefined) return answer;
    call.then(tooLate, () => {});
    return noteDown('The table is slow.');
  }

  function track(work: Promise<unknown>): void {
    const tracked = work.catch(noteDown).finally(() => underWay.delete(tracked));
    underWay.add(tracked);
  }

  function drop(slot: Slot): void {
    slot.cancelIdle?.();
    slots.delete(slot);
    slot.stopCounting();
    if (slot.shared) track(slot.shared.free());
  }

  function dropIdle(): void {
    for (const slot of slots) if (!slot.isBusy && requests.length === 0) drop(slot);
  }

  function putDown(slot: Slot): void {
    slot.isBusy = false;
    slot.cancelIdle = clock.after(IDLE_MILLIS, () => requests.length === 0 && drop(slot));
    wake();
  }

  /** Gives an idle slot to the first request, unless it is another consumer's turn. */
  async function useOrDrop(slot: Slot, first: Request): Promise<void> {
    slot.cancelIdle?.();
    slot.isBusy = true;
    const isDue = !isDown() && (slot.shared?.isTurnOver() ?? true);
    if (isDue && (!slot.shared || (await fromTable(slot.shared.mayKeep(first))) === false)) return drop(slot);
    const request = requests.shift();
    if (request) request.grant(() => putDown(slot));
    else drop(slot);
  }

  /** Tries for one more slot, or waits a while for one. */
  async function getAnother(first: Request): Promise<void> {
    const answer = isDown()
      ? undefined
      : await fromTable(shared.ask(first), (late) => track('free' in late ? late.free() : shared.leaveLine()));
    const taken = answer && 'free' in answer ? answer : undefined;
    if (taken) track(shared.leaveLine());
    if (taken || (!answer && slots.size === 0)) {
      slots.add({ shared: taken, isBusy: false, stopCounting: first.countHeld() });
      return;
    }
    if (idleSlot() || requests.length === 0) return;
    const millis = answer && 'pauseMillis' in answer ? answer.pauseMillis : downUntil - clock.now();
    await waitAtMost(clock, millis, woken);
  }

  async function serve(): Promise<void> {
    isServing = true;
    for (let first = requests[0]; first; first = requests[0]) {
      const idle = idleSlot();
      if (idle) await useOrDrop(idle, first);
      else await (slots.size < first.mostSlots ? getAnother(first) : woken());
    }
    isServing = false;
    // These were taken or kept for a request that has since been withdrawn.
    for (const slot of slots) {
      slot.cancelIdle?.();
      if (!slot.isBusy) putDown(slot);
    }
    await shared.leaveLine();
  }

  return {
    request(request) {
      const later = requests.findIndex(({ key }) => key > request.key);
      requests.splice(later === -1 ? requests.length : later, 0, request);
      if (!isServing) track(serve());
      return () => {
        if (requests.includes(request)) requests.splice(requests.indexOf(request), 1);
        if (requests.length === 0) wake();
      };
    },
    async close() {
      dropIdle();
      if (underWay.size === 0 || isDown()) return;
      await waitAtMost(clock, CLOSING_MILLIS, async () => {
        await Promise.all(underWay);
        // A call that was under way may have won a slot that nobody wants any more.
        dropIdle();
        await Promise.all(underWay);
      });
    },
  };
}
