/**
 * The consumers' bundle keeps the names of functions and classes, for the sake of the user's code. esbuild does so for
 * every file or for none, by wrapping each function in `__name(function, "name")`. That call redefines a property, and
 * the consumer makes dozens of closures for each job: it doubled the cost of a job. This takes it out of our own code.
 */
import { SourceMap } from 'node:module';
import { resolve } from 'node:path';
import { unescape as decodeUrl } from 'node:querystring';
import { isOwnFile } from './sources.js';

/** A class names itself with `__name(this, "name")`. That stays, since an error is known by its class's name. */
const NAMING_A_FUNCTION = /\b__name\((?!this,)/g;

/** Given a function, it returns that function. It is as long as what it replaces, so the source map stays true. */
const DOING_NOTHING = 'Object(';

/** `code` is one file of the bundle and `map` its source map, whose sources are URLs from `folder`. */
export function withoutOwnNaming(code: string, map: string, folder: string): string {
  const positions = new SourceMap(JSON.parse(map));
  const isOwnAt = (line: number, column: number): boolean => {
    const entry = positions.findEntry(line, column);
    return 'originalSource' in entry && isOwnFile(resolve(folder, decodeUrl(entry.originalSource)));
  };
  return code
    .split('\n')
    .map((text, line) =>
      text.replace(NAMING_A_FUNCTION, (call, column) => (isOwnAt(line, column + call.length) ? DOING_NOTHING : call)),
    )
    .join('\n');
}
