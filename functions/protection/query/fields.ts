/** Reads the documents of commands and of their plans, in which anything may stand anywhere. */

export type Fields = Record<string, unknown>;

/** What stands in the place of a value. */
export const HIDDEN = '?';

/**
 * Whatever the driver would send as a document: a plain object, an instance of a class, a Map, or what `toBSON` gives.
 * Undefined for a value, such as an array, a date or an ObjectId.
 */
export function fieldsOf(value: unknown): Fields | undefined {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return undefined;
  const { toBSON } = value as Fields;
  const sent = typeof toBSON === 'function' ? toBSON.call(value) : value;
  const kind = Object.prototype.toString.call(sent);
  if (kind === '[object Map]') return Object.fromEntries(sent);
  if (kind !== '[object Object]' || sent._bsontype) return undefined;
  // What an instance inherits, such as a getter, is not sent.
  return Object.getPrototypeOf(sent) === Object.prototype ? sent : { ...sent };
}

export function entriesOf(value: unknown): [string, unknown][] {
  return Object.entries(fieldsOf(value) ?? {});
}

export function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

const WORD = /^[\p{L}_$][\p{L}\p{M}\d_$-]{0,63}$/u;
const ARRAY_POSITION = /^\d{1,2}$/;
const ID_WITHIN = /\d{4}|[\da-f]{12}|\d\D+\d+\D+\d/i;

/** An IP address or a date such as 24.12.26, whose parts would each pass for a position in an array. */
const DOTTED_NUMBERS = /(^|\.)\d+\.\d+\.\d+(\.|$)/;

/**
 * A field's path, without the parts that look like data. Documents are often keyed by an id, a date or an address, as
 * in `seenBy.64b7f0c2a1d3e4f5a6b7c8d9`. Nothing tells where an address's own dots end, so all after the first part goes.
 */
export function safePath(path: string): string {
  const parts = path.split('.');
  const isName = (part: string): boolean => ARRAY_POSITION.test(part) || (WORD.test(part) && !ID_WITHIN.test(part));
  if (parts.every((part) => /^[\p{L}\p{M}\d_$-]*$/u.test(part)) && !DOTTED_NUMBERS.test(path))
    return parts.map((part) => (isName(part) ? part : HIDDEN)).join('.');
  const [first = ''] = parts;
  return WORD.test(first) && isName(first) ? `${first}.${HIDDEN}` : HIDDEN;
}

/** A document as `mongosh` takes it, from keys and the text of their values. */
export function documentText(entries: [string, string][]): string {
  const keyText = (key: string): string => (/^([A-Za-z_$][\w$]*|\?)$/.test(key) ? key : JSON.stringify(key));
  return entries.length === 0 ? '{}' : `{ ${entries.map(([key, text]) => `${keyText(key)}: ${text}`).join(', ')} }`;
}
