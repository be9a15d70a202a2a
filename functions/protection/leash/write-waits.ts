/** A write also waits for the disk and for other members. That is no work of the server's, and makes no write heavy. */

import type { Signal } from '../../kernel/deployment/deployment.js';
import { type Fields, fieldsOf, listOf } from '../query/fields.js';
import { riskySearchesOf } from './kind.js';
import { createRecent } from './past.js';

/** An indexed write of one document is seldom heavy. It may wait so many times the quickest wait, or lacking one, so long. */
const BENEFIT_OF_DOUBT = { times: 2, millis: 250 };

export interface Write {
  name: string;
  document: Fields;
}

export interface WriteWaits {
  /** Learns from an insert or a write by `_id`, which is nearly all waiting. Other commands are passed over. */
  note(signal: Signal, write: Write, reply: Fields, millis: number, now: number): void;
  /** How much of a write's time is put down to waiting. */
  millisOf(signal: Signal, write: Write, hasCleanPlan: boolean, now: number): number;
}

function isForOneDocument({ name, document }: Write): boolean {
  const statements = listOf(document.updates ?? document.deletes);
  const { multi, limit } = fieldsOf(statements[0]) ?? {};
  return name === 'findAndModify' || (statements.length === 1 && !multi && limit !== 0);
}

/** A write that changes nothing may have nothing to wait for, and one in a transaction leaves that to the commit. */
function hasWaited({ name, document }: Write, reply: Fields): boolean {
  return /^(insert|update|delete)$/.test(name) && (reply.nModified ?? reply.n) === 1 && !('autocommit' in document);
}

export function createWriteWaits(): WriteWaits {
  const quickest = createRecent<number>();
  const keyOf = (signal: Signal, { document }: Write): string => {
    const { w, j } = fieldsOf(document.writeConcern) ?? {};
    return `${signal} ${w} ${j}`;
  };
  return {
    note(signal, write, reply, millis, now) {
      if (!hasWaited(write, reply)) return;
      const key = keyOf(signal, write);
      const isQuickest = millis < (quickest.get(key, now) ?? Number.POSITIVE_INFINITY);
      if (isQuickest && riskySearchesOf(write.name, '', write.document).length === 0) quickest.set(key, millis, now);
    },
    millisOf(signal, write, hasCleanPlan, now) {
      const known = quickest.get(keyOf(signal, write), now);
      if (!hasCleanPlan || !isForOneDocument(write)) return known ?? 0;
      return known === undefined ? BENEFIT_OF_DOUBT.millis : BENEFIT_OF_DOUBT.times * known;
    },
  };
}
