/**
 * Steering: how many slots each signal has for heavy commands, and the maximum concurrency, or cap, of each bucket.
 *
 * The rule: a limit that is in use rises, for as long as more gets more done and our jobs add no more than their part to
 * the pressure that was already there. In each round:
 *
 * 1. Each bucket wishes for a cap, by what it is doing (demand.ts).
 * 2. Each signal has a budget of load, by what our load adds to its background (budget.ts, background.ts).
 * 3. Its slots follow their use, within that budget and up to the knee (slots.ts, knee.ts).
 * 4. The budget is shared out among the buckets (shares.ts), and each gets the lowest of its wish and its shares.
 *
 * Every figure is in constants.ts.
 */

import { type Bucket, findBucket, findResource, type Signal, splitSignal } from '../../kernel/deployment/deployment.js';
import { LIGHTEST_WEIGHT } from '../activity/work.js';
import { completingMillis } from '../health/metric.js';
import { budgetFor, type SignalMemory } from './budget.js';
import {
  CAUTION_MILLIS,
  LAG_MILLIS,
  METRIC_LAG_PERIODS,
  MOSTLY_DATABASE,
  NEGLIGIBLE_LOAD,
  SMALLEST_CHANGE,
} from './constants.js';
import {
  type BucketMemory,
  isFilling,
  isFull,
  jobMillisOf,
  lowestOf,
  remember,
  type Wish,
  wishAtRest,
  wishWhenFull,
} from './demand.js';
import { fixedCap, forcedState, type Situation, signalsOf } from './fixed-cap.js';
import { shareOut } from './shares.js';
import { type SlotMemory, steerSlots } from './slots.js';
import { type BucketUse, NO_SLOT_USE, type SlotUse, waitingIn } from './use.js';

/** Plain JSON, kept in the table between rounds and runs. */
export interface SteerState {
  at: number;
  signals: Partial<Record<Signal, SignalMemory>>;
  buckets: Partial<Record<string, BucketMemory>>;
  /** Of the signals that have had a heavy command. */
  slots?: Partial<Record<Signal, SlotMemory>>;
  /** The signals whose pressure has ever been known. */
  seen?: Signal[];
  /** The cap that each bucket was last given while all its pressures were known. */
  safeCaps?: Record<string, number>;
}

export interface SteerInput extends Situation {
  /** No entry means that the bucket's mapping has not been read. */
  uses: ReadonlyMap<string, BucketUse>;
  /** Of the buckets whose work is known to be light, and that have a quarantine behind them. */
  lightCaps?: ReadonlyMap<string, number | undefined>;
  /** Of all buckets together, steered or not. */
  slotUses?: ReadonlyMap<Signal, SlotUse>;
  /** Whether the quarantine bucket's work is a culprit's. */
  hasCulprit?: boolean;
  now: number;
}

export interface CapDecision extends Wish {
  bucket: string;
  /** Whether to update the mapping now. */
  update: boolean;
}

/** A bucket on its way through a round. */
interface Steered {
  bucket: Bucket;
  use: BucketUse;
  memory: BucketMemory;
  signals: Signal[];
  /** Present if its cap is full. */
  wish?: Wish;
  /** The caps that its shares allow. */
  shares: Wish[];
  /** Whether a signal of its own is over its aim. */
  overAim: boolean;
  /** Whether one is unknown, or has lately been taken past its aim. */
  isInDoubt?: boolean;
}

/** The decisions come most urgent first: the deepest cuts, then raises, with low priority last. */
export function steer(
  previous: SteerState | undefined,
  input: SteerInput,
): { state: SteerState; targets: CapDecision[] } {
  const { deployment, uses, now } = input;
  const seen = everSeen(previous, input);
  const safeCaps = new Map(Object.entries(previous?.safeCaps ?? {}));
  const state: SteerState = { at: now, signals: {}, buckets: {}, slots: {}, seen };
  const targets: CapDecision[] = [];
  const steered: Steered[] = [];

  /** A signal counts from its first reading on, unless an operator has declared it healthy. */
  const counts = (signal: Signal): boolean => seen.includes(signal) && !forcedState(signal, input);

  for (const bucket of deployment.buckets) {
    const use = uses.get(bucket.name);
    if (!use) continue;
    const used = signalsOf(bucket, input);
    const signals = used.filter(counts);
    // A resource that a deploy has renamed has never been seen, but its bucket may have been.
    const safeCap = used.some((signal) => !forcedState(signal, input)) ? safeCaps.get(bucket.name) : undefined;
    const cap = withinBounds(bucket, safeCap ?? bucket.concurrency);
    const unsteerable = signals.length === 0 ? { cap, reason: 'no pressure to steer by' } : undefined;
    const fixed = fixedCap(bucket, used, input) ?? unsteerable;
    if (fixed) {
      targets.push({ bucket: bucket.name, ...fixed, update: !use.updating && use.cap !== fixed.cap });
      continue;
    }
    const known = previous && Object.hasOwn(previous.buckets, bucket.name) ? previous.buckets[bucket.name] : undefined;
    const memory = remember(known, use, now - (previous?.at ?? now), now);
    state.buckets[bucket.name] = memory;
    const [heavyOn] =
      [...(use.slots ?? [])].find(
        ([signal, { load, waiting }]) => load + waiting > MOSTLY_DATABASE * (use.loads[signal] ?? 0),
      ) ?? [];
    const wish = isFull(use) ? wishWhenFull(use, memory, heavyOn && previous?.slots?.[heavyOn], now) : undefined;
    steered.push({ bucket, use, memory, signals, wish, shares: [], overAim: false });
  }

  const slotted = [...(Object.keys(previous?.slots ?? {}) as Signal[]), ...(input.slotUses?.keys() ?? [])];
  for (const signal of new Set([...steered.flatMap(({ signals }) => signals), ...slotted])) {
    if (!findResource(deployment, splitSignal(signal).resource)) continue;
    const users = steered.filter(({ signals }) => signals.includes(signal));
    const use = input.slotUses?.get(signal) ?? NO_SLOT_USE;
    const { memory, room, spent, mustCut } = divide(signal, users, use, previous?.signals[signal] ?? {}, input);
    state.signals[signal] = memory;
    if (!slotted.includes(signal)) continue;
    const isPressed = use.waiting >= SMALLEST_CHANGE * use.held || users.some(({ wish }) => wish);
    // With a pressure that has never been known, only the knee is left to go by.
    const round = { use, room: counts(signal) ? room : Number.POSITIVE_INFINITY, spent, mustCut, isPressed, now };
    state.slots = { ...state.slots, [signal]: steerSlots(previous?.slots?.[signal], round) };
  }
  for (const one of steered) {
    const { name } = one.bucket;
    const isBlind = one.signals.some((signal) => !input.pressures.has(signal));
    const target = decide(one, input, isBlind ? safeCaps.get(name) : undefined);
    if (!isBlind) safeCaps.set(name, target.update ? target.cap : Math.min(target.cap, one.use.cap ?? target.cap));
    targets.push(target);
  }
  state.safeCaps = Object.fromEntries([...safeCaps].filter(([name]) => findBucket(deployment, name)));

  const lowPriority = new Set(deployment.buckets.flatMap(({ name, priority }) => (priority === 'low' ? name : [])));
  const urgency = ({ bucket, cap }: CapDecision): number => {
    const change = cap / (uses.get(bucket)?.cap ?? Number.POSITIVE_INFINITY);
    if (change < 1) return change;
    return lowPriority.has(bucket) ? 2 : 1;
  };
  return { state, targets: targets.sort((one, other) => urgency(one) - urgency(other)) };
}

/** Of every signal, since a bucket that no longer has a fixed cap may need one that nobody was steered by. */
function everSeen(previous: SteerState | undefined, { deployment, pressures }: SteerInput): Signal[] {
  const earlier = previous?.seen ?? (Object.keys(previous?.signals ?? {}) as Signal[]);
  const kept = earlier.filter((signal) => findResource(deployment, splitSignal(signal).resource));
  return [...new Set([...kept, ...pressures.keys()])];
}

/** Works out a signal's budget, gives each of its buckets the cap that its share allows, and says what heavy commands may have. */
function divide(
  signal: Signal,
  users: Steered[],
  heavy: SlotUse,
  memory: SignalMemory,
  input: SteerInput,
): { memory: SignalMemory; room: number; spent: number; mustCut: boolean } {
  const { now } = input;
  const pressure = input.pressures.get(signal);
  const resource = findResource(input.deployment, splitSignal(signal).resource);
  if (pressure === undefined || !resource) {
    for (const user of users) {
      user.shares.push({
        cap: user.use.cap ?? user.bucket.concurrency,
        reason: `pressure on ${signal} is unknown, so the cap stays`,
      });
      user.isInDoubt = true;
    }
    return { memory, room: 0, spent: 0, mustCut: false };
  }

  const claims = users.map((user) => {
    const { bucket, use, memory, wish } = user;
    // A job's weight is its average, but long jobs reach the database in waves, which their heavy commands show.
    const load = Math.max(use.loads[signal] ?? 0, use.slots?.get(signal)?.load ?? 0);
    const consumers = wish ? Math.max((use.cap ?? 0) - waitingIn(use), use.working) : use.working;
    const loadEach = consumers > 0 ? Math.max(LIGHTEST_WEIGHT, load / consumers) : 1;
    const wanted = Math.min(bucket.concurrency, wish?.cap ?? use.working);
    return {
      user,
      loadEach,
      load: consumers * loadEach,
      priority: bucket.priority,
      isQuarantine: isQuarantineInUse(bucket, input),
      floor: bucket.minConcurrency * loadEach,
      wanted: wanted * loadEach,
      // A cap that was just raised is not yet full, and a trial must not end for that.
      backlog: wish !== undefined || use.braked || isFilling(memory, now),
    };
  });
  const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);
  // The slots reach the buckets that no cap does, so the heavy commands of those are our load too.
  const unsteered = Math.max(0, heavy.load - sum(users.map(({ use }) => use.slots?.get(signal)?.load ?? 0)));
  const load = unsteered + sum(claims.map((claim) => claim.load));
  const budget = budgetFor(memory, {
    at: now,
    pressure,
    load,
    floors: sum(claims.map(({ backlog, floor }) => (backlog ? floor : 0))),
    kind: resource.kind,
    jobMillis: Math.max(0, ...users.map(({ use, memory }) => jobMillisOf(use, memory))),
    lagMillis:
      LAG_MILLIS +
      (resource.kind === 'metric'
        ? METRIC_LAG_PERIODS * resource.periodSeconds * 1000 + completingMillis(resource)
        : 0),
  });

  const { mustCut } = budget;
  const overAim = pressure > budget.aim;
  const reason = `pressure on ${signal} is ${pressure.toFixed(2)}, ${budget.background.toFixed(2)} of it not ours, and the aim is ${budget.aim.toFixed(2)}`;
  // The slots can make a cut in a culprit's heavy commands. A cap would come later, and hold up its neighbours instead.
  const cutsCaps = mustCut && !(input.hasCulprit && load - budget.load <= heavy.load);
  const grants = shareOut(budget.load - unsteered, claims);
  for (const [position, { user, loadEach, wanted }] of claims.entries()) {
    const grant = grants[position] ?? 0;
    user.overAim ||= overAim;
    user.isInDoubt ||= now - (budget.memory.overshoot?.at ?? 0) < CAUTION_MILLIS;
    if (grant >= wanted - 1e-9) continue;
    const cap = cutsCaps ? grant / loadEach : Math.max(grant / loadEach, user.use.cap ?? 0);
    user.shares.push({ cap, reason });
  }
  // Heavy commands take their part of a cut, and may have all of a raise.
  const room = mustCut
    ? heavy.load * Math.min(1, budget.load / Math.max(NEGLIGIBLE_LOAD, load))
    : heavy.load + budget.load - load;
  const spent = (pressure - budget.background) / (budget.aim - budget.background);
  return {
    memory: budget.memory,
    mustCut,
    room,
    spent: budget.aim > budget.background ? spent : Number.POSITIVE_INFINITY,
  };
}

function withinBounds({ minConcurrency, concurrency }: Bucket, cap: number): number {
  return Math.min(concurrency, Math.max(minConcurrency, Math.round(cap)));
}

function isQuarantineInUse({ name }: Bucket, { deployment, hasCulprit = false }: SteerInput): boolean {
  return hasCulprit && name === deployment.quarantine;
}

/** `safeCap` is given while a pressure is unknown. An overload may be what blinds the monitor. */
function decide(steered: Steered, { lightCaps, now }: SteerInput, safeCap = Number.POSITIVE_INFINITY): CapDecision {
  const { bucket, use, memory, wish, shares, overAim, isInDoubt } = steered;
  const least = overAim || isInDoubt || waitingIn(use) > 0 ? 0 : (lightCaps?.get(bucket.name) ?? 0);
  const allowed = lowestOf([wish ?? wishAtRest(bucket, use, memory, overAim, now), ...shares]);
  const { cap: lowest, reason } = lowestOf([
    allowed.cap < least ? { cap: least, reason: 'its work is known to be light' } : allowed,
    { cap: safeCap, reason: 'pressure is unknown, and this is the last cap that was seen to be safe' },
  ]);
  const cap = withinBounds(bucket, lowest);
  const live = use.cap ?? Number.POSITIVE_INFINITY;
  const isWorthIt =
    Math.abs(cap - live) >= SMALLEST_CHANGE * cap || cap === bucket.concurrency || live !== withinBounds(bucket, live);
  return { bucket: bucket.name, cap, reason, update: !use.updating && cap !== live && isWorthIt };
}
