/** The functions' log: one JSON object a line. A whole logging library would be a tenth of a consumer's cold start. */
import { configure } from 'safe-stable-stringify';
import sonicBoom from 'sonic-boom';
import type { Log } from '../core/job/job.js';
import { type Blanker, blankJson } from '../core/secret-values.js';

interface Destination {
  write(line: string): unknown;
}

/** Unlike `JSON.stringify`, it takes whatever a handler may log: cycles and big integers too. */
const stringify = configure({ deterministic: false });

function toLine(entry: Record<string, unknown>): string {
  try {
    return `${stringify(entry)}\n`;
  } catch {
    // A getter or a `toJSON` of the handler's has thrown, which is no reason for its job to fail.
    const plain = Object.entries(entry).filter(([, value]) => typeof value !== 'object');
    return `${stringify({ ...Object.fromEntries(plain), leftOut: 'objects, since one could not be read' })}\n`;
  }
}

/** It writes synchronously, since Lambda may freeze the process at any return. */
function standardOutput(): Destination {
  // A log that cannot be written must not end a job.
  return new sonicBoom.SonicBoom({ fd: 1, sync: true }).on('error', () => {});
}

/** Gives the time in ISO 8601. Formatting a date is slow, so the calls of one second share all but its end. */
function createTimestamp(): () => string {
  let second = { start: Number.NaN, text: '' };
  return () => {
    const now = Date.now();
    const millis = now % 1000;
    if (now - millis !== second.start) second = { start: now - millis, text: new Date(now).toISOString().slice(0, -4) };
    return `${second.text}${String(millis).padStart(3, '0')}Z`;
  };
}

export function createLog(destination: Destination = standardOutput(), blank?: Blanker): Log {
  const timestamp = createTimestamp();
  const at =
    (level: keyof Log): Log[keyof Log] =>
    (message, fields) => {
      const line = toLine({ level, time: timestamp(), ...fields, message });
      destination.write(blank ? blankJson(line, blank) : line);
    };
  return { info: at('info'), warn: at('warn'), error: at('error') };
}
