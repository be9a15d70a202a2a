/** Whether a job's command may go: it asks the guard, and once that has refused one, it refuses all the others. */
import type { Signal } from '../../kernel/deployment/deployment.js';
import type { Guard, SlotRequest } from '../../kernel/guard.js';
import type { HeavyCommands } from './heavy-commands.js';
import type { HeldCommand } from './held-command.js';
import { errorFor } from './interrupt.js';

export interface Ending {
  cutOffBy?: Error;
  hasFailed?: boolean;
}

export interface Gate {
  /** Throws if a command has been refused. */
  check(): void;
  /** Undefined if there is nothing to wait for. */
  announce(signal: Signal): Promise<unknown> | undefined;
  takeSlot(request: SlotRequest, command: HeldCommand): Promise<() => void>;
  end(ending: Ending): void;
  hasEnded(): boolean;
}

const DROPPED = 'The job ended before this command had a slot, so it was not sent.';
const OUTLASTED = 'The job ended before a heavy read had.';

/**
 * `onInterrupt` retires the process. It is called before the code of a job that has ended learns that a command was not
 * sent. It is also called for a heavy read that outlasts its job and so its slot: the server ends that with its connection.
 */
export function createGate(guard: Guard, heavy: HeavyCommands, onInterrupt: (reason: Error) => void): Gate {
  const announced = new Map<Signal, Promise<unknown> | undefined>();
  let readsInSlots = 0;
  let refusal: Error | undefined;
  let ending: Ending | undefined;

  function failOne(reason: Error): never {
    if (ending) onInterrupt(reason);
    throw errorFor(reason);
  }

  function refuseAll(reason: Error): never {
    refusal ??= reason;
    return failOne(reason);
  }

  return {
    check: () => refusal && failOne(refusal),
    announce(signal) {
      if (!announced.has(signal)) {
        const answer = guard.announce(signal)?.then(() => announced.set(signal, undefined), refuseAll);
        announced.set(signal, answer);
      }
      return announced.get(signal);
    },
    async takeSlot(request, command) {
      const isLate = ending !== undefined;
      const isRead = !request.signal.endsWith(':write');
      const release = isLate ? () => {} : await heavy.takeSlot(request, command).catch(refuseAll);
      // All that a job has left waiting would go at once. Only a write that no retry would make up for may do so.
      const isDropped = ending?.hasFailed || (ending && isRead && !isLate);
      if (refusal || isDropped) {
        release();
        const reason = refusal ?? ending?.cutOffBy ?? new Error(DROPPED);
        return ending?.hasFailed ? refuseAll(reason) : failOne(reason);
      }
      if (!isRead) return release;
      if (isLate) onInterrupt(new Error(OUTLASTED));
      readsInSlots++;
      return () => {
        readsInSlots--;
        release();
      };
    },
    end(how) {
      ending = how;
      if (readsInSlots > 0) onInterrupt(new Error(OUTLASTED));
    },
    hasEnded: () => ending !== undefined,
  };
}
