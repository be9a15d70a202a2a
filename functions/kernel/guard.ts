/** What a job's commands must ask before they go to a database. A `run` point puts one on the task. */

import type { Signal } from './deployment/deployment.js';

export const CALLER_GAVE_UP = "the command's own signal or timeoutMS has ended";

/** If a call rejects, the command fails with that error, unsent, and so do the job's later commands. */
export interface Guard {
  /** Jobs with the same owner, such as a queue and a tenant, share what is known of their commands. */
  owner: string;
  /** No command is stopped or waits for a slot. The report tells which would have been. */
  onlyObserves: boolean;
  /** Before the job's first command on each signal. */
  announce(signal: Signal): Promise<void> | undefined;
  /** How long a command may take now and not count as heavy. Undefined if the job's commands are left alone. */
  leashMillis(signal: Signal): number | undefined;
  /**
   * Resolves when the command may be sent, with the call that gives its slot back. A job may ask for several at once.
   * `ended` aborts if the command stops waiting, because its run is over, or with the reason `CALLER_GAVE_UP`.
   */
  takeSlot(request: SlotRequest, ended: AbortSignal): Promise<() => void>;
}

export interface HeavyCommand {
  signal: Signal;
  /** Such as `helpdesk.tickets.find({ status: ? })`. It holds no value. */
  shape: string;
  /** It outlasted its leash, its shape did so lately, or its plan is a scan. */
  why: 'stopped' | 'known' | 'plan';
}

export interface SlotRequest extends HeavyCommand {
  /** False while the job has a transaction open, and so may hold locks: it goes on at once, with a slot or without. */
  mayWait: boolean;
  /** How many commands its client can run at once, if there is a limit. */
  connections?: number;
}
