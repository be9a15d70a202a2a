/**
 * When a verdict ends: once its jobs have proved cheap, or the database large enough for them. It never goes by the
 * pressure, which quarantine itself relieves. A queue with no jobs proves nothing, so its verdict stands.
 */
import { type Verdict, verdictKey } from '../../kernel/routing/verdict.js';
import type { QueueActivity } from '../activity/summary.js';
import type { SlotLimits } from '../leash/limit.js';

/** Cheap jobs spend at most this share of the time in heavy commands that the costly ones did. */
const CHEAP = 0.1;

/** They must have been cheap for this long, and be as many as would have held `heavyJobs`. A relapse doubles both. */
const PROOF = { millis: 120_000, heavyJobs: 7, fewestJobs: 10, mostRelapses: 3 };

/** With this many slots for each command that once piled up, the pile was only the slots' slow start. */
const SLOTS_TO_SPARE = 4;

type Sums = Pick<QueueActivity, 'jobs' | 'heavyJobs' | 'heavyMillis'>;

/** Part of the monitor's state, so fields are only ever added. */
export interface Proof {
  /** Those of its verdict. */
  key: string;
  since: number;
  /** The jobs under this verdict that were not cheap. */
  costly: Sums;
  /** Those after them. */
  cheap?: Sums & { since: number };
}

const NOTHING: Sums = { jobs: 0, heavyJobs: 0, heavyMillis: 0 };

function add(one: Sums, other: Sums): Sums {
  return {
    jobs: one.jobs + other.jobs,
    heavyJobs: one.heavyJobs + other.heavyJobs,
    heavyMillis: one.heavyMillis + other.heavyMillis,
  };
}

const costOf = ({ heavyMillis, jobs }: Sums): number => heavyMillis / Math.max(1, jobs);

/** `activity` is what the verdict's jobs did in this round, unless that was in an overload. */
export function advanceProof(
  known: Proof | undefined,
  verdict: Verdict,
  activity: QueueActivity | undefined,
  now: number,
): Proof {
  const { since } = verdict;
  const proof: Proof = known?.since === since ? known : { key: verdictKey(verdict), since, costly: NOTHING };
  // A job that fails early, or that an outage stops, is cheap for the wrong reason.
  if (!activity || activity.cause === 'outage') return proof;
  const ran = { ...activity, jobs: activity.jobs - activity.failures };
  const sums = add(proof.cheap ?? NOTHING, ran);
  // However many cheap jobs came before it, a whole round of costly ones begins the proof again.
  const isCostlyRound = ran.heavyJobs >= PROOF.fewestJobs / 2 && costOf(ran) > costOf(proof.costly) / 2;
  if (isCostlyRound || costOf(sums) > CHEAP * costOf(proof.costly))
    return { ...proof, costly: add(proof.costly, sums), cheap: undefined };
  return { ...proof, cheap: { ...sums, since: proof.cheap?.since ?? now } };
}

/** Why the verdict is to end now, if it is. */
export function reasonToRelease(
  { cheap, costly }: Proof,
  verdict: Verdict,
  limits: SlotLimits,
  now: number,
): string | undefined {
  const { signal, atOnce } = verdict.evidence;
  const slots = signal && limits[signal]?.slots;
  if (slots && slots >= SLOTS_TO_SPARE * atOnce) return `${signal} now has ${slots} slots`;
  const times = 2 ** Math.min(PROOF.mostRelapses, verdict.relapses);
  const jobs = Math.max(PROOF.fewestJobs, (PROOF.heavyJobs * costly.jobs) / Math.max(1, costly.heavyJobs));
  const isProved = cheap && cheap.jobs >= times * jobs && now - cheap.since >= times * PROOF.millis;
  return isProved ? `its last ${cheap.jobs} jobs were cheap` : undefined;
}
