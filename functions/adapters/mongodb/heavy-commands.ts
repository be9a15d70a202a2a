/** One job's heavy commands: their slots, the time that they waited, and their tally. */
import { CALLER_GAVE_UP, type Guard, type SlotRequest } from '../../kernel/guard.js';
import type { DatabaseReport } from '../../kernel/ports.js';
import type { HeavyTally } from '../../protection/leash/report.js';
import type { HeldCommand } from './held-command.js';

export type Heavy = Pick<HeavyTally, 'signal' | 'shape' | 'why'>;

export interface HeavyCommands {
  /**
   * Gives the call that frees the slot. If the run ends or the caller gives up first, that call is empty:
   * whoever ended the wait decides what becomes of the command.
   */
  takeSlot(request: SlotRequest, command: HeldCommand): Promise<() => void>;
  count(heavy: Heavy, millis: number, isConfirmed: boolean): void;
  /** Ends the waits. */
  finish(): Pick<DatabaseReport, 'heavy' | 'slotWaitMillis'>;
}

/** A job may make its shapes from its data. */
const MOST_TALLIES = 20;

export function createHeavyCommands(guard: Guard): HeavyCommands {
  const tallies = new Map<string, HeavyTally>();
  const waits = new Set<AbortController>();
  let waitingSince: number | undefined;
  let waitedMillis = 0;
  const sinceWaiting = (): number => performance.now() - (waitingSince ?? 0);

  return {
    async takeSlot(request, command) {
      const wait = new AbortController();
      const stopListening = command.whenGivenUp(() => wait.abort(CALLER_GAVE_UP));
      if (waits.size === 0) waitingSince = performance.now();
      waits.add(wait);
      try {
        wait.signal.throwIfAborted();
        return await guard.takeSlot(request, wait.signal);
      } catch (error) {
        if (wait.signal.aborted) return () => {};
        throw error;
      } finally {
        stopListening();
        waits.delete(wait);
        if (waits.size === 0) waitedMillis += sinceWaiting();
      }
    },
    count({ signal, shape, why }, millis, isConfirmed) {
      const key = `${signal} ${why} ${shape}`;
      const tally = tallies.get(key) ?? { signal, shape, why, commands: 0, confirmed: 0, millis: 0 };
      if (tallies.size < MOST_TALLIES) tallies.set(key, tally);
      tally.commands++;
      tally.confirmed += Number(isConfirmed);
      tally.millis += Math.round(millis);
    },
    finish() {
      const slotWaitMillis = Math.round(waitedMillis + (waits.size > 0 ? sinceWaiting() : 0));
      for (const wait of waits) wait.abort();
      const heavy = [...tallies.values()].map((tally) => ({ ...tally }));
      return { ...(heavy.length > 0 && { heavy }), ...(waitingSince !== undefined && { slotWaitMillis }) };
    },
  };
}
