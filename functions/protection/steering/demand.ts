/** The cap that a bucket asks for, by what it is doing and before any budget: a step more, the same, or less. */
import type { Bucket } from '../../kernel/deployment/deployment.js';
import { addEndedJobs, type EndedJobs, noEndedJobs } from '../activity/work.js';
import {
  FILL_MILLIS,
  FULL,
  HEADROOM,
  JOBS_TO_REMEMBER,
  LARGEST_STEP,
  LATEST_JOBS,
  LONGER_JOB,
  MOSTLY_DATABASE,
  PEAK_HALF_LIFE_MILLIS,
  ROUND_MILLIS,
  SAME_LOAD,
  SMALLEST_CHANGE,
  TIMEOUT_SHARE,
} from './constants.js';
import type { SlotMemory } from './slots.js';
import { type BucketUse, waitingIn } from './use.js';

/** What steering remembers of a bucket between rounds. */
export interface BucketMemory {
  cap?: number;
  /** When the live cap last differed from the one seen before, or was being updated. */
  changedAt: number;
  /** The same, for raises alone. */
  raisedAt: number;
  /** Since when this cap has been full without a break. */
  fullSince?: number;
  /** When its jobs last waited for slots that could not rise. */
  waitedAt?: number;
  /** Of the busy consumers. It fades. */
  peak: number;
  /** The latest jobs that have ended since `fullSince`. */
  latestJobs?: EndedJobs;
}

/** A cap, and why. */
export interface Wish {
  cap: number;
  reason: string;
}

export function isFull(use: BucketUse): use is BucketUse & { cap: number } {
  return use.cap !== undefined && use.working + waitingIn(use) >= FULL * use.cap;
}

/** Whether the cap was raised too lately to have filled. */
export const isFilling = ({ raisedAt }: BucketMemory, now: number): boolean => now - raisedAt < FILL_MILLIS;

/** Whether the cap has been full for a round, and for longer than its jobs have run. Only then has all their load shown. */
function hasShownItsLoad({ fullSince }: Pick<BucketMemory, 'fullSince'>, use: BucketUse, now: number): boolean {
  return fullSince !== undefined && now - fullSince >= Math.max(ROUND_MILLIS / 2, use.runningForMillis);
}

export function remember(
  known: BucketMemory | undefined,
  use: BucketUse,
  elapsedMillis: number,
  now: number,
): BucketMemory {
  const { cap = use.cap, changedAt = 0, raisedAt = 0, peak = 0 } = known ?? {};
  const isChanging = use.updating || use.cap !== cap;
  const isBeingRaised = (use.cap ?? 0) > (cap ?? 0) || (use.updating && raisedAt === changedAt);
  const fullSince = isFull(use) && !isChanging ? (known?.fullSince ?? now) : undefined;
  const latestJobs = fullSince === undefined ? undefined : withLatest(known?.latestJobs, use.ended);
  return {
    cap: use.cap,
    changedAt: isChanging ? now : changedAt,
    raisedAt: isBeingRaised ? now : raisedAt,
    fullSince,
    waitedAt: known?.waitedAt,
    peak: Math.max(use.busy, peak * 0.5 ** (elapsedMillis / PEAK_HALF_LIFE_MILLIS)),
    latestJobs,
  };
}

/** Earlier jobs are weighted down to make room for the new ones. The longest stays. */
function withLatest(earlier: EndedJobs = noEndedJobs(), added: EndedJobs): EndedJobs {
  const kept = Math.min(1, Math.max(0, LATEST_JOBS - added.count) / Math.max(1, earlier.count));
  return addEndedJobs(added, {
    count: earlier.count * kept,
    handlerMillis: earlier.handlerMillis * kept,
    databaseMillis: earlier.databaseMillis * kept,
    allowedMillis: earlier.allowedMillis * kept,
    longestMillis: earlier.longestMillis,
  });
}

/** For a bucket whose cap is full. `slots` are those of the signal on which most of its work is heavy, if there is one. It notes a wait in `memory`. */
export function wishWhenFull(
  use: BucketUse & { cap: number },
  memory: BucketMemory,
  slots: SlotMemory | undefined,
  now: number,
): Wish {
  const { cap, working } = use;
  // Reports of waiting are a round old, and the slots may have passed the cap since.
  const haveRoom = slots !== undefined && !slots.heldBy && slots.slots > cap;
  if (waitingIn(use) >= SMALLEST_CHANGE * cap && !haveRoom) {
    if (slots?.heldBy) memory.waitedAt = now;
    // When most of them wait, it falls to a few more than have a slot, so that none stands idle.
    const enough = slots?.heldBy && cap > HEADROOM * working ? Math.ceil(SAME_LOAD * working) : cap;
    return { cap: enough, reason: 'its jobs wait for slots' };
  }
  // Long jobs reach the database in waves, and the lull after one is no room.
  if (now - (memory.waitedAt ?? 0) < JOBS_TO_REMEMBER * jobMillisOf(use, memory))
    return { cap, reason: 'its jobs wait for slots' };
  if (!hasShownItsLoad(memory, use, now)) return { cap, reason: 'waiting for the load of this cap to show' };
  return lowestOf([
    { cap: cap * LARGEST_STEP, reason: 'the cap is full, and there is room for more' },
    { cap: cap * slowdownThatFits(memory.latestJobs, cap), reason: 'more could slow jobs past their timeout' },
  ]);
}

/** Past the knee, twice the consumers make each job twice as slow. This is how much of that the jobs' timeouts allow. */
function slowdownThatFits(jobs: EndedJobs | undefined, cap: number): number {
  if (!jobs || jobs.databaseMillis <= MOSTLY_DATABASE * jobs.handlerMillis) return Number.POSITIVE_INFINITY;
  const longerJobMillis = Math.min(jobs.longestMillis, (LONGER_JOB * jobs.handlerMillis) / jobs.count);
  const slowdown = (TIMEOUT_SHARE * jobs.allowedMillis) / jobs.count / longerJobMillis;
  // The first jobs to end ran partly under the last cap, and so were faster than they would be now.
  const areOfThisCap = Math.round(jobs.count) >= Math.min(LATEST_JOBS, 2 * cap);
  return areOfThisCap || slowdown >= LARGEST_STEP ? Math.max(1, slowdown) : 1;
}

/** For a bucket whose cap is not full. Nearly all the harm of a storm comes at its onset, so the cap does not idle high. */
export function wishAtRest(bucket: Bucket, use: BucketUse, memory: BucketMemory, overAim: boolean, now: number): Wish {
  const cap = use.cap ?? Number.POSITIVE_INFINITY;
  const resting = Math.max(bucket.idleConcurrency, Math.round(HEADROOM * memory.peak));
  if (resting < cap && !isFilling(memory, now)) return { cap: resting, reason: 'quiet' };

  // The peak, since one round without a report does not make a busy bucket quiet.
  const isCalm = !use.braked && !overAim && memory.peak < FULL * cap && now - memory.changedAt >= FILL_MILLIS;
  return { cap: isCalm ? Math.max(cap, bucket.idleConcurrency) : cap, reason: 'quiet' };
}

/** The first of those with the lowest cap. */
export function lowestOf(wishes: Wish[]): Wish {
  return wishes.reduce((lowest, wish) => (wish.cap < lowest.cap ? wish : lowest));
}

/** How long the bucket's jobs take, as far as is known yet. */
export function jobMillisOf({ runningForMillis }: BucketUse, { latestJobs }: BucketMemory): number {
  return Math.max(runningForMillis, latestJobs?.count ? latestJobs.handlerMillis / latestJobs.count : 0);
}
