/** One run's guard: how long its leash is, and how long it waits for a slot. */

import type { Task } from '../../kernel/delivery/task.js';
import { type Database, findResource, type Signal, splitSignal } from '../../kernel/deployment/deployment.js';
import { CALLER_GAVE_UP, type Guard, type SlotRequest } from '../../kernel/guard.js';
import type { Uses } from '../../kernel/services.js';
import { currentPressure } from '../health/pressure.js';
import { placeKey } from './line.js';
import type { Pool } from './pool.js';
import { createWaits } from './waits.js';

/** A command's own wait varies widely around the database's delay, so the leash grows by this many times that. */
const DELAYS = 5;

/** A job that has no slot waits for one for at most this share of its timeout. */
const WAITING_SHARE = 0.5;

/** A free slot is had within this time. Only the wait beyond it is a delay, for steering and for the job. */
const TAKING_MILLIS = 40;

export const NO_SLOT = 'no slot for a heavy command came free in time';

declare module '../../kernel/delivery/task.js' {
  interface Task {
    /** It has waited for slots as long as it may, and a command has failed for that. */
    gaveUpWaiting?: boolean;
    /** A command's own `signal` or `timeoutMS` ended while the line for slots was delaying it. */
    callerGaveUp?: boolean;
    /** Once it has run: for how long the line was delaying some command. */
    slotDelayMillis?: number;
  }
}

/** A command that runs for longer than the application may be delayed is heavy. */
export function leashMillisAt(pressure: number, { thresholds }: Database): number {
  return Math.ceil(thresholds.maxDelayMillis * (1 + DELAYS * pressure));
}

export interface RunGuard {
  guard: Guard;
  /** Gives back what the run still has or waits for. */
  end(): void;
}

export function createGuard(
  { deployment, clock, newId }: Uses<'deployment' | 'clock' | 'newId'>,
  poolOf: (signal: Signal) => Pool,
  task: Task,
): RunGuard {
  const { delivery, batch, settings, overrides } = task;
  const { queue, tenant, dueAt, quarantined } = delivery.header;
  const startedAt = clock.now();
  const mayWaitMillis = WAITING_SHARE * settings.timeoutSeconds * 1000;
  const overdueAt = dueAt + (settings.maxDeferralSeconds ?? Number.POSITIVE_INFINITY) * 1000;
  const open = new Set<() => void>();
  let key: string | undefined;
  const waits = createWaits(clock, mayWaitMillis);

  const time = (signal: Signal, what: 'waitMillis' | 'heldMillis' | 'busyMillis'): (() => void) =>
    batch.activity?.timeSlot(task, signal, what) ?? (() => {});

  /** Makes a call that acts once, and at the end of the run at the latest. */
  function once(...actions: (() => void)[]): () => void {
    const call = (): void => {
      if (open.delete(call)) for (const action of actions) action();
    };
    open.add(call);
    return call;
  }

  const goOn = (signal: Signal, ...atEnd: (() => void)[]): (() => void) => once(time(signal, 'busyMillis'), ...atEnd);

  function wait({ signal, connections }: SlotRequest, ended: AbortSignal): Promise<() => void> {
    return new Promise((resolve, reject) => {
      ended.throwIfAborted();
      let stopDelay: (() => void)[] = [];
      const giveUp = (): void => {
        stopWaiting();
        task.gaveUpWaiting ||= clock.now() < overdueAt;
        task.isSpoilt ||= task.gaveUpWaiting;
        if (task.gaveUpWaiting) reject(new Error(`The job is handed back, at no attempt, since ${NO_SLOT}.`));
        else resolve(goOn(signal));
      };
      const abort = (): void => {
        if (stopDelay.length > 0 && ended.reason === CALLER_GAVE_UP) task.callerGaveUp = true;
        stopWaiting();
        reject(ended.reason);
      };
      let withdraw = (): void => {};
      const cancelDelay = clock.after(TAKING_MILLIS, () => {
        stopDelay = [time(signal, 'waitMillis'), waits.delay()];
      });
      const stopWaiting = once(cancelDelay, waits.wait(giveUp), () => {
        for (const stop of stopDelay) stop();
        withdraw();
        ended.removeEventListener('abort', abort);
      });
      ended.addEventListener('abort', abort);
      key ??= placeKey(quarantined ? 'low' : batch.bucket.priority, startedAt + mayWaitMillis, newId());
      withdraw = poolOf(signal).request({
        key,
        waiter: { queue, tenant, bucket: batch.bucket.name },
        mostSlots: connections ?? Number.POSITIVE_INFINITY,
        countHeld: () => time(signal, 'heldMillis'),
        grant(giveBack) {
          stopWaiting();
          resolve(goOn(signal, waits.hold(), giveBack));
        },
      });
    });
  }

  const guard: Guard = {
    owner: tenant === undefined ? queue : `${queue} ${tenant}`,
    onlyObserves: deployment.mode === 'observe',
    announce(signal) {
      task.used ??= new Set();
      task.used.add(signal);
      return task.brakeFor?.(task, signal);
    },
    leashMillis(signal) {
      const database = findResource(deployment, splitSignal(signal).resource);
      if (settings.leash === false || database?.kind !== 'mongodb') return undefined;
      const isLifted =
        overrides.forTarget('ceilings', 'deployment', '*') ??
        overrides.forTarget('force', 'resource', database.name)?.state === 'healthy';
      // Nothing reads the pressure again for a long job, so the reading that it started with does not age.
      return isLifted ? undefined : leashMillisAt(currentPressure(task.readings, signal, startedAt), database);
    },
    takeSlot: async (request, ended) => (request.mayWait ? wait(request, ended) : goOn(request.signal)),
  };
  return {
    guard,
    end() {
      // The waits come last in the set. They go first, or a slot that is given back could be granted to one of them.
      for (const call of [...open].reverse()) call();
      task.slotDelayMillis = waits.delayMillis();
    },
  };
}
