/** Protection's partitions. Their names and items are stored data. */

import type { Needs } from '../kernel/table/needs.js';
import { PARTITIONS as KERNEL_PARTITIONS, shardName } from '../kernel/table/partitions.js';

export const PARTITIONS = {
  /** One item: the state that each run of the monitor hands to the next. */
  monitor: 'monitor',
  /** Recent readings of each signal, with `healthSource: table`. */
  pressure: 'pressure',
  /** For consumers: how many slots each signal has, how many jobs they run at once, and the habits of queues. */
  learnt: 'learnt',
  /** Consumers' summaries, by time, in shards. */
  activity: 'activity',
  /** The summaries of each round added up, by time. */
  totals: 'totals',
  /** The query behind each last verdict, by the verdict's key. */
  queries: 'queries',
} as const;

/** For each signal: the groups of its slots, and the line for them. */
export const LEASH_PREFIXES = { slots: 'leash#', line: 'leash-line#' } as const;

export const MONITOR_KEY = 'state';

export const protectionNeeds: Needs = ({ healthSource }) => {
  const published = { get: ['consumer'], put: ['monitor'] } as const;
  const summaries = { query: ['consumer', 'monitor'], put: ['consumer'] } as const;
  const held = { query: ['consumer'], put: ['consumer'], remove: ['consumer'] } as const;
  return {
    // With its shards, for a state that is too large for one item.
    [`${PARTITIONS.monitor}*`]: { get: ['monitor'], put: ['monitor'] },
    [PARTITIONS.pressure]: healthSource === 'table' ? published : {},
    [PARTITIONS.learnt]: published,
    [`${LEASH_PREFIXES.slots}*`]: held,
    [`${LEASH_PREFIXES.line}*`]: held,
    [PARTITIONS.activity]: summaries,
    [shardName(PARTITIONS.activity, '*')]: summaries,
    [PARTITIONS.totals]: { put: ['monitor'] },
    [PARTITIONS.queries]: { get: ['consumer'], put: ['consumer'] },
    [KERNEL_PARTITIONS.verdicts]: { put: ['consumer', 'monitor'] },
  };
};
