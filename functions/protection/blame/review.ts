/** The monitor's part in quarantine, once a round: it learns the queues' habits, and weighs each verdict's proof. */

import {
  accessesOf,
  type Database,
  type Deployment,
  type Signal,
  signalOf,
} from '../../kernel/deployment/deployment.js';
import type { Overrides } from '../../kernel/routing/overrides.js';
import type { Routes } from '../../kernel/routing/route.js';
import { costOn } from '../activity/cost.js';
import { type Habit, withRound } from '../activity/habits.js';
import { type Activity, byQueue, type QueueActivity } from '../activity/summary.js';
import type { SlotLimits } from '../leash/limit.js';
import { visitorRoutes } from '../quarantine/visitors.js';
import { pressureBeside } from './blame.js';
import { advanceProof, type Proof, reasonToRelease } from './proof.js';

/** Plain JSON, kept in the table between rounds and runs. An earlier release stored other fields. */
export interface Review {
  habits?: Habit[];
  proofs: Proof[];
}

export interface ReviewInput {
  deployment: Deployment;
  routes: Routes;
  overrides: Overrides;
  pressures: ReadonlyMap<Signal, number>;
  slots: SlotLimits;
  /** The summaries of the last few rounds, and those of them that no earlier round has seen. */
  recent: Activity[];
  fresh: Activity[];
  now: number;
}

export interface Release {
  /** The verdict's. */
  key: string;
  reason: string;
}

export function databasesOf({ resources }: Deployment): Database[] {
  return resources.filter((resource) => resource.kind === 'mongodb');
}

const signalsOf = (database: Database): Signal[] =>
  accessesOf(database).map((access) => signalOf(database.name, access));

export function review(
  previous: Review | undefined,
  input: ReviewInput,
): { state: Required<Review>; releases: Release[] } {
  const { deployment, routes, overrides, pressures, fresh, now } = input;
  const databases = databasesOf(deployment);
  // In an overload, times say nothing of the jobs. Its last summaries arrive after the pressure has fallen.
  const metOverload = (activity: QueueActivity): boolean =>
    databases.some((database) => {
      const cost = costOn(database.name, activity);
      return (
        cost &&
        Math.max(pressureBeside(cost, database), ...signalsOf(database).map((one) => pressures.get(one) ?? 0)) >= 1
      );
    });

  const proofs: Proof[] = [];
  const releases: Release[] = [];
  const everywhere = byQueue(fresh);
  const inQuarantine = byQueue(fresh.filter(({ bucket }) => bucket === deployment.quarantine));
  for (const [key, verdict] of overrides.verdicts) {
    const { queue, tenant } = verdict;
    const database = databases.find(({ name }) => name === verdict.database);
    const route = routes.find(queue, overrides, tenant);
    if (!database || !route) {
      releases.push({ key, reason: 'queues.yml no longer has it, or its database' });
      continue;
    }
    // Summaries go by queue, but a tenant that has been moved is alone with its verdict.
    const activity = (tenant !== undefined && route.home ? inQuarantine : everywhere).find(
      (one) => one.queue === queue,
    );
    const known = previous?.proofs.find((one) => one.key === key);
    const proof = advanceProof(known, verdict, activity?.jobs && !metOverload(activity) ? activity : undefined, now);
    proofs.push(proof);
    const reason = reasonToRelease(proof, verdict, input.slots, now);
    if (reason) releases.push({ key, reason });
  }

  const blamed = new Set([...overrides.verdicts.values()].map(({ queue }) => queue));
  const isCalm = (activity: QueueActivity): boolean => !blamed.has(activity.queue) && !metOverload(activity);
  return { state: { habits: withRound(previous?.habits ?? [], everywhere, isCalm, now), proofs }, releases };
}

/** Whether the quarantine bucket's work is to be taken for a culprit's, and not for that of its own queues. */
export function holdsCulprit({ deployment, routes, overrides, recent }: ReviewInput): boolean {
  const there = recent.filter(({ bucket }) => bucket === deployment.quarantine);
  const ran = byQueue(there).filter(({ jobs }) => jobs > 0);
  if (ran.length > 0) return ran.some(({ queue, home }) => (home ?? routes.find(queue, overrides)?.home) !== undefined);
  // Activity names a queue only when one of its jobs has ended, and a culprit's may be long.
  return visitorRoutes(routes, overrides).length > 0 || overrides.all.some(({ kind }) => kind === 'quarantine');
}
