/** Keeps a tracked job's record up to date through each delivery. */

import type { Blanker } from '../../kernel/base/secret-values.js';
import { shorten } from '../../kernel/base/text.js';
import { dropped, failureOf, keptAsJson } from '../../kernel/delivery/ending.js';
import type { Outcome } from '../../kernel/delivery/outcome.js';
import { goesOn, nextHeaderOf } from '../../kernel/delivery/outcome.js';
import { tableStep, tryToRecord } from '../../kernel/delivery/table-calls.js';
import type { Report, Task } from '../../kernel/delivery/task.js';
import { SETTLE_SECONDS } from '../../kernel/deployment/timeouts.js';
import type { DeliveryPoints, Look } from '../../kernel/feature.js';
import type { Header } from '../../kernel/job/envelope.js';
import type { Ending } from '../../kernel/job/marks.js';
import type { Uses } from '../../kernel/services.js';
import type { TableParts } from '../../kernel/table/update.js';
import { isLaterOneCancelled } from './by-id.js';
import type { JobRecord } from './record.js';
import { dueAnew, newRecord, obstacleIn, startedRun, waiting, withProgress } from './record.js';
import { changeRecord, changeRecordOf } from './records.js';

const PROBLEM_LENGTH = 500;

const isTracked = ({ record }: Header): boolean => record !== undefined;

export function trackDeliveries(parts: TableParts & Uses<'log'>, blank: Blanker | undefined): DeliveryPoints {
  const { table, clock, log } = parts;
  /** Each job's record, as this delivery last saw it. */
  const seen = new WeakMap<Task, JobRecord & { isOurRun?: boolean }>();

  /** Drops a job that has been cancelled or has ended, so that it takes no place in any line. */
  async function arrive(task: Task): Promise<Outcome | undefined> {
    const { header } = task.delivery;
    const { id, revived } = header;
    const key = header.record as string;
    const orLate = (found?: JobRecord): JobRecord | undefined =>
      found ? undefined : { ...newRecord(header), isLate: true };
    const record = (await changeRecord(parts, id, key, orLate)).value as JobRecord;
    seen.set(task, record);
    const end = obstacleIn(record, revived);
    if (end) return dropped(end);
    const mayHaveMissedACancel = record.isLate && record.attempts === 0 && !revived;
    return mayHaveMissedACancel && (await isLaterOneCancelled(table, header, key)) ? dropped('cancelled') : undefined;
  }

  async function start(task: Task): Promise<Outcome | undefined> {
    const { header } = task.delivery;
    const { attempts, revived } = header;
    const until = clock.now() + (task.settings.timeoutSeconds + SETTLE_SECONDS) * 1000;
    const record = (await changeRecordOf(parts, header, (found) =>
      startedRun(found, attempts + 1, until, revived),
    )) as JobRecord;
    const end = obstacleIn(record, revived);
    if (!end) seen.set(task, { ...record, isOurRun: true });
    return end && dropped(end);
  }

  function resultOf({ queue, id }: Header, value: unknown): Partial<Ending> {
    const kept = keptAsJson('result', value);
    if ('value' in kept) return { result: kept.value };
    const problem = shorten(blank?.(kept.problem) ?? kept.problem, PROBLEM_LENGTH);
    log.warn("the job's result is not kept", { queue, jobId: id });
    return { resultOmitted: `The result was not kept, since ${problem}.` };
  }

  /** For a job that is handed back. Gives true if it turns out to have been cancelled while it ran. */
  async function recordWait(task: Task, { outcome, run }: Report): Promise<boolean> {
    const next = nextHeaderOf(task.delivery, outcome);
    const { dueAt, attempts } = next;
    const record = seen.get(task);
    if (!record?.isOurRun) {
      if (record && dueAnew(record, dueAt)) await changeRecordOf(parts, next, (found) => dueAnew(found, dueAt));
      return false;
    }
    const wait = { dueAt, attempts, ...failureOf(next, task.delivery.payloadJson), progress: run?.progress };
    return (
      obstacleIn((await changeRecordOf(parts, next, (found) => waiting(found, wait))) as JobRecord, true) ===
      'cancelled'
    );
  }

  async function decide(task: Task, told: Report): Promise<Outcome | undefined> {
    const { outcome, run } = told;
    if (goesOn(outcome))
      return (await tryToRecord(parts, task, () => recordWait(task, told)))?.value ? dropped('cancelled') : undefined;
    if (run?.result.kind !== 'done') return undefined;
    return { ...outcome, ending: { state: 'done', ...resultOf(task.delivery.header, run.result.value) } };
  }

  function lookAt(job: Header): Look {
    return async (news) => {
      const record = await changeRecordOf(parts, job, (found) => news && withProgress(found, news.progress));
      return record?.cancelledAt !== undefined;
    };
  }

  return {
    arrive: tableStep(parts, isTracked, arrive),
    start: tableStep(parts, isTracked, start),
    watch: (job) => (isTracked(job) ? lookAt(job) : undefined),
    decide: (task, told) => (isTracked(task.delivery.header) ? decide(task, told) : undefined),
  };
}
