/** Runs one call of a handler, within its timeout, and until its jobs are cancelled. */

import { formatDuration } from '../base/duration.js';
import type { Log, System } from '../base/system.js';
import { waitAtMost } from '../base/wait-at-most.js';
import type { Delivery, RunResult } from '../delivery/outcome.js';
import type { Run, Task } from '../delivery/task.js';
import type { ConsumerPorts } from '../feature.js';
import { failureWithoutPayload } from '../job/failure-views.js';
import type { JobHandler } from '../job/job.js';
import { payloadBlanker } from '../job/payload.js';
import type { DatabaseReport, DatabaseUse, Lifetime } from '../ports.js';
import type { Router } from '../router/router.js';
import { createJob, type JobControl, type JobParts, type SharedRun } from './create-job.js';
import { failedWith, invoke, invokeTogether } from './invoke.js';
import { GRACE_MILLIS } from './lifetime.js';
import type { Points } from './points.js';
import { looksAt, type RunWatch, watchRun } from './watch-run.js';

export const SCAN_MESSAGE = 'the job scans a whole collection';

const CANCELLED: RunResult = { kind: 'cancelled' };

/** The result is for a task that has passed the gate, and so has a handler. It never rejects. */
export function createRunner(
  { clock, random, newId, log }: System,
  { jobs, databases, lifetime }: Pick<ConsumerPorts, 'jobs' | 'databases' | 'lifetime'>,
  router: Router,
  watch: Points['watch'],
): (task: Task) => Promise<Run> {
  const parts = { clock, random, newId, log, databases, router, options: jobs.options };
  return (task) => runCall(parts, lifetime, task, watch);
}

interface RunningJob extends JobControl {
  watch: RunWatch | undefined;
}

async function runCall(parts: JobParts, lifetime: Lifetime, task: Task, watchers: Points['watch']): Promise<Run> {
  const { clock, options } = parts;
  const { timeoutSeconds, uses } = task.settings;
  const handler = task.handler as JobHandler;
  const deliveries = task.call ?? [task.delivery];
  const startedAt = clock.now();
  let state: 'running' | 'ended' | 'stopped' = 'running';
  let stopReason: DOMException | undefined;
  let end = (_: RunResult): void => {};
  const ending = new Promise<RunResult>((resolve) => {
    end = resolve;
  });
  const stop = (result: RunResult, reason: DOMException): void => {
    if (state === 'stopped') return;
    state = 'stopped';
    stopReason = reason;
    lifetime.retire(reason);
    end(result);
    for (const { abort } of jobs) abort(reason);
  };
  const timeOut = (): void => {
    const message = `The job timed out after ${formatDuration(timeoutSeconds)}.`;
    stop({ kind: 'failed', error: { name: 'TimeoutError', message } }, new DOMException(message, 'TimeoutError'));
  };
  const isStopped = (): boolean => {
    // A handler that computes without a pause keeps the timer from firing.
    if (state === 'running' && clock.now() - startedAt > timeoutSeconds * 1000) timeOut();
    return state === 'stopped';
  };
  const cancelled = new Set<JobControl>();
  /** A call goes on for the sake of its other jobs. */
  const cancel = (control: JobControl): void => {
    const reason = new DOMException('The job was cancelled.', 'AbortError');
    if (cancelled.add(control).size === jobs.length) stop(CANCELLED, reason);
    else lifetime.retire(reason);
    control.abort(reason);
  };

  let databaseUse: DatabaseUse | undefined;
  const warn = (access: string): void =>
    log.warn('the job uses a database that its queue does not declare', { fix: `Add ${access} to its "uses".` });
  const useDatabases = (): DatabaseUse => (databaseUse ??= parts.databases.begin(uses, warn, task.guard));
  const shared: SharedRun = { task, isStopped, useDatabases, blank: blankerOf(deliveries) };
  const jobs = deliveries.map((delivery): RunningJob => {
    const watch = watchRun(parts, delivery.header.id, looksAt(watchers, delivery.header), () => cancel(running));
    const running: RunningJob = { ...createJob(parts, shared, delivery, watch), watch };
    return running;
  });
  const first = jobs[0] as RunningJob;
  const { log } = first.job;

  const ownResults = new Map<JobControl, RunResult>();
  const tell = (control: JobControl, result: RunResult): void => {
    if (state === 'running') ownResults.set(control, result);
  };
  const work = (): Promise<RunResult> =>
    task.call ? invokeTogether(options, handler, jobs, tell) : invoke(options, handler, first);
  const runIsOver = lifetime.expectRun(timeoutSeconds * 1000);
  const cancelTimeout = clock.after(timeoutSeconds * 1000, timeOut);
  const ended = (parts.databases.seesEveryClient ? useDatabases().run(work) : work()).then(end, (error: unknown) =>
    end(failedWith(error)),
  );
  let result = await ending;
  cancelTimeout();
  runIsOver();
  const progresses = jobs.map(({ watch }) => watch?.stop());
  if (state === 'running') state = 'ended';
  const wasCutOff = isStopped();
  const durationMillis = clock.now() - startedAt;

  const finishing = databaseUse?.finish({ abort: wasCutOff, reason: stopReason, hasFailed: 'error' in result });
  const runsOn = wasCutOff && !(await waitAtMost(clock, GRACE_MILLIS, () => ended.then(() => true)));
  const use = await finishing;
  const runsOnUntil = runsOn ? lifetime.abandon(first.job.queue) : undefined;
  if (runsOn)
    log.warn('the handler ignores its timeout or cancel', { fix: 'Pass job.signal to whatever it waits for.' });
  for (const scan of use?.scans ?? []) log.warn(SCAN_MESSAGE, scan);
  if (result.kind === 'done') warnOfLeftOpen(log, use);
  if (result.kind === 'failed' && wasCutOff) {
    // The driver was still looking for a server, and would have said so given more time.
    const outage = use?.unreachable ? 'no server was reachable' : undefined;
    result = { ...result, outage, notBefore: runsOnUntil };
  }
  const run: Run = { result, durationMillis, database: use, progress: progresses[0], wasCutOff, runsOnUntil };
  if (!task.call) return run;

  const each = jobs.map((job, place) => {
    const own = cancelled.has(job) ? CANCELLED : ownResults.get(job);
    return { result: own && withoutPayloads(own, shared), progress: progresses[place] };
  });
  return { ...run, result: withoutPayloads(result, shared), each };
}

/** Few runs need it, so it reads the payloads when it is first called. */
function blankerOf(deliveries: Delivery[]): SharedRun['blank'] {
  let blank: SharedRun['blank'] | undefined;
  return (text) => {
    blank ??= payloadBlanker(`[${deliveries.map((delivery) => delivery.payloadJson()).join()}]`);
    return blank(text);
  };
}

/** An error is stored with its job, and one from a call of many jobs may quote another tenant's payload. */
function withoutPayloads(result: RunResult, { blank }: SharedRun): RunResult {
  return 'error' in result ? { ...result, error: failureWithoutPayload(result.error, blank) } : result;
}

function warnOfLeftOpen(log: Log, use: DatabaseReport | undefined): void {
  if (use?.leftOpen?.transactions)
    log.warn('the job left a transaction open, which was aborted', { fix: 'Await its commit before returning.' });
  if (use?.leftOpen?.cursors)
    log.warn('the job left a cursor or a change stream open, which was closed', {
      fix: 'Close it before returning. Open one that is meant to last in "connect".',
    });
}
