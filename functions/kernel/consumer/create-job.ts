/** The `job` that a handler is given. */

import { LIMITS } from '../base/limits.js';
import type { Log } from '../base/system.js';
import { keptAsJson } from '../delivery/ending.js';
import type { Delivery } from '../delivery/outcome.js';
import type { Task } from '../delivery/task.js';
import type { Instruction, Job, Producer, Stored } from '../job/job.js';
import type { Databases, DatabaseUse } from '../ports.js';
import { createFollowUps, type FollowUpParts } from './follow-ups.js';
import { createJobLog } from './job-log.js';
import { createLooseEnds, type LooseEnds } from './loose-ends.js';
import type { RunWatch } from './watch-run.js';

export interface JobParts extends FollowUpParts {
  log: Log;
  databases: Databases;
}

/** What the jobs of one call of a handler have in common. */
export interface SharedRun {
  task: Task;
  /** Whether it has timed out, or all of its jobs are cancelled. */
  isStopped(): boolean;
  useDatabases(): DatabaseUse;
  /** Takes the values of their payloads out of a text. */
  blank(text: string): string;
}

/** The job, and what its consumer keeps to itself. */
export interface JobControl {
  job: Job;
  payload: unknown;
  /** The calls that it has made through `job`. */
  looseEnds: LooseEnds;
  /** Aborts `job.signal`. */
  abort(reason: unknown): void;
  isStopped(): boolean;
  /** What the last call of `postpone` or `giveUp` asked for, if there was one. */
  lastInstruction(): Instruction | undefined;
}

/** Most jobs use few of these, so each part is made when it is first asked for. */
export function createJob(
  parts: JobParts,
  run: SharedRun,
  delivery: Delivery,
  watch: RunWatch | undefined,
): JobControl {
  const { batch, settings, resuming } = run.task;
  const bucket = batch.bucket.name;
  const { id, queue, attempts, postponements = 0, enqueuedAt, scheduledFor, tenant, context = {} } = delivery.header;
  const controller = new AbortController();
  const { signal } = controller;
  const isStopped = (): boolean => run.isStopped() || signal.aborted;
  let producer: Producer | undefined;
  let lastInstruction: Instruction | undefined;
  const startedAt = parts.clock.now();
  const looseEnds = createLooseEnds(parts.clock);
  const followUps = (): Producer => {
    const whyStopped = (): DOMException | undefined => (isStopped() ? signal.reason : undefined);
    producer ??= createFollowUps(parts, delivery, { startedAt, timeoutSeconds: settings.timeoutSeconds, whyStopped });
    return producer;
  };
  const log = createJobLog(parts.log, bucket, delivery.header, run.blank);

  const job: Job = {
    id,
    queue,
    bucket,
    attempt: attempts + 1,
    maxAttempts: settings.retries + 1,
    postponements,
    enqueuedAt: new Date(enqueuedAt),
    scheduledFor: scheduledFor === undefined ? undefined : new Date(scheduledFor),
    tenant,
    context,
    group: delivery.header.group,
    log,
    signal,
    enqueue: (...args: unknown[]) => looseEnds.track(Reflect.apply(followUps().enqueue, undefined, args)),
    enqueueMany: (...args: unknown[]) =>
      looseEnds.track<Stored[]>(Reflect.apply(followUps().enqueueMany, undefined, args)),
    enqueueGroup: (...args: unknown[]) => looseEnds.track(Reflect.apply(followUps().enqueueGroup, undefined, args)),
    get: (jobId, options) => followUps().get(jobId, options),
    result: (jobId, options) => followUps().result(jobId, { signal, ...options }),
    cancel: (jobId, options) => looseEnds.track(followUps().cancel(jobId, options)),
    progress(value) {
      const progress = keptAsJson('progress', value);
      if ('problem' in progress)
        return looseEnds.track(
          Promise.reject(new TypeError(`job.progress cannot store this value: ${progress.problem}.`)),
        );
      return watch?.report(progress.value) ?? Promise.resolve();
    },
    checkpoint: resuming?.checkpoint,
    save(value) {
      if (!resuming) throw new TypeError('A batch handler cannot call job.save. Give the queue a plain handler.');
      if (signal.aborted) throw signal.reason;
      return resuming.save(value);
    },
    async mongo(database) {
      if (isStopped()) throw signal.reason;
      return run.useDatabases().client(database);
    },
    postpone(seconds) {
      if (!(seconds >= 0 && seconds <= LIMITS.delaySeconds))
        throw new RangeError(`job.postpone takes 0 to ${LIMITS.delaySeconds} seconds (a year), not ${seconds}.`);
      lastInstruction = { queueRouter: 'postpone', seconds };
      return lastInstruction;
    },
    giveUp(reason) {
      lastInstruction = { queueRouter: 'giveUp', reason };
      return lastInstruction;
    },
  };
  return {
    job,
    payload: delivery.payload,
    looseEnds,
    abort: (reason) => controller.abort(reason),
    isStopped,
    lastInstruction: () => lastInstruction,
  };
}
