/** That a queue, or one tenant of it, hurts a database. Verdicts are stored in the table, so fields are only ever added. */

import type { Signal } from '../deployment/deployment.js';

/** What a queue's commands showed, over the few seconds before it was blamed. */
export interface Evidence {
  jobs: number;
  heavyCommands: number;
  /** Their mean time. */
  commandMillis: number;
  /** How long the database took meanwhile to do next to nothing. */
  tinyReadMillis: number;
  /** How many heavy commands were in the database or waiting for a slot. */
  atOnce: number;
  /** How many slots they had, and of which signal, if they waited for those. */
  slots?: number;
  signal?: Signal;
  pressure: number;
}

/** Times are epoch milliseconds. */
export interface Verdict {
  queue: string;
  /** Present if it is about this tenant's jobs alone. */
  tenant?: string;
  database: string;
  since: number;
  /** The evidence, in a sentence. It holds nothing from a payload or a command. */
  reason: string;
  evidence: Evidence;
  /** How many verdicts in a row came within a day of the last one's end. */
  relapses: number;
  /** Present once it has ended. It is kept for a day more, to tell a relapse. */
  releasedAt?: number;
}

export const RELAPSE_MILLIS = 86_400_000;

export function stands(verdict: Verdict): boolean {
  return verdict.releasedAt === undefined;
}

/** No queue's name has a space. */
export function verdictKey({ queue, tenant }: Pick<Verdict, 'queue' | 'tenant'>): string {
  return tenant === undefined ? queue : `${queue} ${tenant}`;
}

/** The one that covers a job, of some that are listed by `verdictKey`. */
export function verdictOn(verdicts: ReadonlyMap<string, Verdict>, queue: string, tenant?: string): Verdict | undefined {
  return verdicts.size === 0 ? undefined : (verdicts.get(queue) ?? verdicts.get(verdictKey({ queue, tenant })));
}
