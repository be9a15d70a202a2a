/**
 * A signal's budget: how much load it can take from the steered buckets.
 *
 *   aim    = background + what our jobs may add
 *   budget = load × (aim − background) / (pressure − background), damped
 *
 * It scales the load that was measured, not the cap that was last set. An update that has yet to take effect therefore
 * leads to the same answer again, where a controller that adds up its corrections would overshoot.
 */
import type { Resource } from '../../kernel/deployment/deployment.js';
import { backgroundOf, type Round, usualPressure } from './background.js';
import {
  CAUTION_MILLIS,
  DAMPING,
  FLOOR_TRIAL_MILLIS,
  HISTORY_MILLIS,
  JOBS_TO_REMEMBER,
  LEAST_ADDED,
  LEAST_THAT_FITS,
  MAY_ADD,
  NEGLIGIBLE_LOAD,
  ROOM_TO_SPARE,
  ROUNDS_PER_LAG,
  SAME_LOAD,
  SHARE_OF_ROOM,
  TRIAL_STEP,
} from './constants.js';

/** What steering remembers of a signal between rounds. It is stored, so every field may be missing. */
export interface SignalMemory {
  /** Oldest first. */
  history?: Round[];
  background?: number;
  /** When the background was last measured. */
  measuredAt?: number;
  /** The highest pressure, but at most 1, so that a failover is soon forgotten. It fades by half in the length of a job. */
  peak?: number;
  /** The last time that our load took the pressure past the aim. */
  overshoot?: Overshoot;
}

interface Overshoot {
  at: number;
  pressure: number;
  /** The load that would have fitted. */
  fits: number;
  cautionMillis: number;
}

export interface BudgetInput extends Round {
  kind: Resource['kind'];
  /** How long the pressure takes to show a change of load. */
  lagMillis: number;
  /** How long the jobs take, in the bucket with the longest. */
  jobMillis: number;
  /** The load of the buckets with a backlog, were each at its floor. */
  floors: number;
}

export interface Budget {
  load: number;
  aim: number;
  background: number;
  /** Otherwise a lack of room only stops a raise. */
  mustCut: boolean;
  memory: SignalMemory;
}

export function budgetFor(memory: SignalMemory, input: BudgetInput): Budget {
  const { at: now, kind, lagMillis, jobMillis } = input;
  const round: Round = { at: now, load: rounded(input.load), pressure: rounded(input.pressure) };
  const history = [...worthKeeping(memory.history ?? [], now, lagMillis), round];
  const { pressure: background, measured } = backgroundOf(memory.background ?? 0, history, lagMillis);
  const aim = Math.min(1, background + Math.min(MAY_ADD[kind], SHARE_OF_ROOM[kind] * (1 - background)));
  const scale: Scale = { aim, background, history, lagMillis };

  // Long jobs may use the database for only a part of their time, so a raise goes by the worst moment of one.
  const elapsedJobs = (now - (memory.history?.at(-1)?.at ?? 0)) / Math.max(1, jobMillis);
  const peak = Math.max(Math.min(1, round.pressure), (memory.peak ?? 0) * 0.5 ** elapsedJobs);
  const fitsNow = round.pressure > aim ? fitting(round, scale) : raised(round, peak, scale);
  const overshoot = lastOvershoot(memory.overshoot, scale, input);

  // With nothing measured yet, the first trial comes as soon as the history is full.
  const measuredAt = measured ? now : (memory.measuredAt ?? now - FLOOR_TRIAL_MILLIS + HISTORY_MILLIS);
  const triesAStep = now - measuredAt >= FLOOR_TRIAL_MILLIS && round.pressure < 1;
  const load = Math.max(Math.min(fitsNow, allowedAfter(overshoot, now)), triesAStep ? TRIAL_STEP * input.floors : 0);
  const isWithinTrial = triesAStep && round.load <= SAME_LOAD * TRIAL_STEP * input.floors;
  const mustCut = round.pressure > aim && !isWithinTrial;
  return { load, aim, background, mustCut, memory: { history, background, measuredAt, peak, overshoot } };
}

/** The rounds that are recent enough. The last of them goes if it came too soon after the one before. */
function worthKeeping(history: Round[], now: number, lagMillis: number): Round[] {
  const recent = history.filter(({ at }) => now - at < HISTORY_MILLIS + 2 * lagMillis);
  const [before, last] = recent.slice(-2);
  return before && last && last.at - before.at < lagMillis / ROUNDS_PER_LAG ? recent.slice(0, -1) : recent;
}

interface Scale extends Pick<Budget, 'aim' | 'background'> {
  history: Round[];
  lagMillis: number;
}

/** The load that would put the pressure at the aim, by what one round saw. */
function fitting(round: Round, { aim, background, history, lagMillis }: Scale): number {
  const ratio = Math.max(0, aim - background) / Math.max(round.pressure - background, LEAST_ADDED);
  // The pressure may be that of any load near in time, so it is taken to be of the one that gives the smallest step.
  const loads = history.filter(({ at }) => Math.abs(at - round.at) <= lagMillis).map(({ load }) => load);
  if (ratio < 1) return Math.max(...loads) * ratio ** DAMPING.cut;
  // A very small load would never grow by its ratio alone.
  return Math.min(...loads) * ratio ** DAMPING.raise + (ratio >= ROOM_TO_SPARE ? NEGLIGIBLE_LOAD : 0);
}

/**
 * The load that a round under the aim allows. The background is the top of its swings, so in a trough our load seems to add
 * nothing. A step that is more than small must therefore also fit the top of the swings at this load and under.
 */
function raised(round: Round, peak: number, scale: Scale): number {
  const fittingAt = (pressure: number): number => fitting({ ...round, pressure: Math.min(scale.aim, pressure) }, scale);
  const comparable = scale.history.filter(({ load, pressure }) => load <= round.load && pressure <= 1);
  return Math.min(fittingAt(peak), Math.max(SAME_LOAD * round.load, fittingAt(usualPressure(comparable))));
}

/** A round is judged one lag later, when the load that caused its pressure has been reported. */
function lastOvershoot(
  remembered: Overshoot | undefined,
  scale: Scale,
  { at: now, jobMillis }: BudgetInput,
): Overshoot | undefined {
  const { aim, background, history, lagMillis } = scale;
  // What looked like an overshoot may since have turned out to be background.
  const isExplained = remembered && ROOM_TO_SPARE * (remembered.pressure - background) < aim - background;
  const known = isExplained ? undefined : remembered;
  const judged = history.findLast(({ at }) => now - at >= lagMillis);
  const peakLoad = Math.max(...history.map(({ load }) => load));
  const wasOurs = judged && judged.pressure > aim && aim > background && peakLoad >= NEGLIGIBLE_LOAD;
  if (!wasOurs) return known;
  const fits = Math.max(fitting(judged, scale), LEAST_THAT_FITS * peakLoad);
  const cautionMillis = Math.max(CAUTION_MILLIS, JOBS_TO_REMEMBER * jobMillis);
  return fits < allowedAfter(known, now) ? { at: now, pressure: judged.pressure, fits, cautionMillis } : known;
}

/** What fitted, at first. It grows slowly and then ever faster, until it limits nothing. */
function allowedAfter(overshoot: Overshoot | undefined, now: number): number {
  if (!overshoot) return Number.POSITIVE_INFINITY;
  return overshoot.fits * 2 ** (((now - overshoot.at) / overshoot.cautionMillis) ** 2);
}

/** Keeps the stored history small. */
function rounded(value: number): number {
  return Math.round(value * 1000) / 1000;
}
