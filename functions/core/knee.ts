/**
 * Notices a raise that bought only delay. A server can share its cores among many more jobs than it has use for
 * before pressure reaches the aim, and all that while each job, and each of the application's reads, gets slower.
 */

/** A bucket with its cap in full use. */
export interface Pace {
  inUse: number;
  /** The mean time of a job. */
  jobMillis: number;
}

export interface KneeMemory {
  /** What a higher concurrency is compared with. */
  baseline?: Pace & { at: number };
  /** `retests` is the earlier cap, while `cap` is a step above it to see whether it still holds. */
  found?: { cap: number; at: number; retests?: number };
}

/** A smaller change of concurrency or of a job's time could be chance. */
const CLEAR_CHANGE = 1.4;

/** The cap stays this far above the estimate, since idling the database costs more than a little delay. */
const HEADROOM = 1.3;

/** The mix of jobs changes, so what was measured is believed for this long. */
const BELIEVED_MILLIS = 180_000;

/** A bucket that is still at its knee by then takes one step above it. An overdue retest is not started. */
const RETEST = { step: 1.6, withinMillis: 30_000 };

/** `pace` is absent while there is none to go by. */
export function trackKnee(memory: KneeMemory | undefined, pace: Pace | undefined, now: number): KneeMemory {
  const baseline = within(BELIEVED_MILLIS, memory?.baseline, now);
  const found = within(BELIEVED_MILLIS + RETEST.withinMillis, memory?.found, now);
  if (!pace) return { baseline, found };
  const next = { ...pace, at: now };
  if (!baseline) return { baseline: next, found };
  const growth = pace.inUse / baseline.inUse;
  // Small steps add up against the same baseline.
  if (growth < CLEAR_CHANGE) return { baseline: growth > 1.1 ? baseline : next, found: retestIfDue(found, pace, now) };

  const slowdown = pace.jobMillis / baseline.jobMillis;
  if (found?.retests !== undefined) {
    // A new estimate would start from the cap and add headroom to it, and so creep up with every retest.
    return { baseline: next, found: slowdown < Math.sqrt(growth) ? undefined : { cap: found.retests, at: now } };
  }
  if (slowdown < Math.max(CLEAR_CHANGE, Math.sqrt(growth))) return { baseline: next, found };
  // At the earlier speed, this many would do the same work.
  const enough = Math.max(baseline.inUse, pace.inUse / slowdown);
  return { baseline: next, found: { cap: HEADROOM * enough, at: now } };
}

function retestIfDue(found: KneeMemory['found'], { inUse }: Pace, now: number): KneeMemory['found'] {
  if (!found || found.retests !== undefined || now - found.at < BELIEVED_MILLIS) return found;
  return { cap: RETEST.step * Math.max(found.cap, inUse), at: now, retests: found.cap };
}

function within<Entry extends { at: number }>(
  millis: number,
  entry: Entry | undefined,
  now: number,
): Entry | undefined {
  return entry && now - entry.at < millis ? entry : undefined;
}
