import { runInNewContext } from 'node:vm';
import { BSONRegExp, ObjectId } from 'mongodb';
import { expect, test } from 'vitest';
import { leashed, mayBeLeashed, shapeOfCommand } from '../../../functions/protection/leash/kind.js';
import { createPast, createRecent } from '../../../functions/protection/leash/past.js';
import { createWriteWaits } from '../../../functions/protection/leash/write-waits.js';

const shapeOf = (command) => shapeOfCommand(Object.keys(command)[0], 'app', command);

test.each([
  { find: 'a', filter: { _id: new ObjectId(), tenant: 'x' } },
  { find: 'a', filter: { _id: { $eq: null } } },
  { update: 'a', updates: [{ q: { _id: 1 } }, { q: { _id: { day: 1 } } }] },
  { insert: 'a', documents: [{}] },
  { find: 'a', filter: { n: 1 }, tailable: true },
  { aggregate: 'a', pipeline: [{ $changeStream: {} }] },
  { aggregate: 1, pipeline: [{ $currentOp: {} }] },
])('%j cannot be heavy', (command) => expect(shapeOf(command)).toBeUndefined());

test.each([
  { find: 'a', filter: { _id: { $gt: 1 } } },
  { find: 'a', filter: { _id: /x/ } },
  { find: 'a', filter: { _id: new BSONRegExp('x') } },
  { find: 'a', filter: { _id: 1, $where: 'x' } },
  { find: 'a', filter: { _id: 'x' }, collation: { locale: 'en' } },
  { update: 'a', updates: [{ q: { _id: 1 } }, { q: { n: 1 } }] },
])('%j can', (command) => expect(shapeOf(command)).toMatch(/^app\.a\./));

test('only a read that can be repeated whole is leashed', () => {
  expect(mayBeLeashed('aggregate', { pipeline: [{ $match: {} }] }, false)).toBe(true);
  expect([
    mayBeLeashed('find', {}, true),
    mayBeLeashed('find', { allowPartialResults: true }, false),
    mayBeLeashed('aggregate', { pipeline: [{ $match: {} }, { $out: 'b' }] }, false),
    mayBeLeashed('aggregate', { pipeline: [{ $merge: { into: 'b' } }] }, false),
    ...['update', 'delete', 'findAndModify', 'bulkWrite', 'mapReduce', 'getMore'].map((name) =>
      mayBeLeashed(name, {}, false),
    ),
  ]).not.toContain(true);
});

class Merge {
  $merge = { into: 'b' };
}

test.each([
  ['an instance of a class', new Merge()],
  ['a Map', new Map([['$out', 'b']])],
  ['an object of another realm', runInNewContext("({ $out: 'b' })")],
  ['what toBSON gives', { toBSON: () => ({ $out: 'b' }) }],
])('a stage that writes is not leashed if it is %s', (_, stage) => {
  expect(mayBeLeashed('aggregate', { pipeline: [stage] }, false)).toBe(false);
});

test('a filter that is an instance of a class has the shape of a plain one', () => {
  class Filter {
    owner = new ObjectId();
    day = { $gt: new Date() };
    get _id() {
      return 1;
    }
  }
  expect(shapeOf({ find: 'a', filter: new Filter() })).toBe('app.a.find({ owner: ?, day: { $gt: ? } })');
});

test('the first batch grows only where the caller cannot tell', () => {
  expect(leashed({ find: 'a' }, 20.5, true)).toEqual({ find: 'a', batchSize: 1001, maxTimeMS: 21 });
  expect(leashed({ aggregate: 'a', cursor: {} }, 20, true).cursor).toEqual({ batchSize: 1001 });
  expect(leashed({ aggregate: 'a', cursor: { batchSize: 2 } }, 20, true).cursor).toEqual({ batchSize: 2 });
  expect(leashed({ find: 'a', batchSize: 2 }, 20, true).batchSize).toBe(2);
  expect(leashed({ find: 'a', singleBatch: true }, 20, true).batchSize).toBeUndefined();
  expect(leashed({ find: 'a' }, 20, false).batchSize).toBeUndefined();
});

test('a shape is heavy for its owner alone, until it is quick or five minutes old', () => {
  const past = createPast();
  past.note('acme', 'find', true, 0);
  expect([past.isHeavy('acme', 'find', 299_000), past.isHeavy('acme', 'find', 300_000)]).toEqual([true, false]);
  expect(past.isHeavy('other', 'find', 1)).toBe(false);
  past.note('acme', 'find', false, 1);
  expect(past.isHeavy('acme', 'find', 2)).toBe(false);
});

test('short runs in a slot prolong nothing, not even one that ends after the shape has expired', () => {
  const past = createPast();
  past.noteShort('acme', { shape: 'find', why: 'stopped' }, 0);
  past.noteShort('acme', { shape: 'find', why: 'known' }, 19_000);
  expect(past.isHeavy('acme', 'find', 19_999)).toBe(true);
  past.noteShort('acme', { shape: 'find', why: 'known' }, 20_005);
  expect(past.isHeavy('acme', 'find', 20_006)).toBe(false);
});

test("a write's wait is learnt only from plain writes that changed a document, with the same write concern", () => {
  const waits = createWriteWaits();
  const update = (statement, more = {}) => ({
    name: 'update',
    document: { update: 'a', updates: [statement], ...more },
  });
  const [one, many, byId] = [{ q: { n: 1 } }, { q: { n: 1 }, multi: true }, { q: { _id: 1 } }];
  const allowed = () => [
    waits.millisOf('main:write', update(one), true, 0),
    waits.millisOf('main:write', update(one), false, 0),
    waits.millisOf('main:write', update(many), true, 0),
  ];
  const note = (write, nModified, millis) => waits.note('main:write', write, { n: 1, nModified }, millis, 0);
  note(update(one), 1, 1);
  note(update(byId), 0, 1);
  note(update(byId, { autocommit: false }), 1, 1);
  note(update(byId, { writeConcern: { w: 1 } }), 1, 1);
  expect(allowed()).toEqual([250, 0, 0]);
  for (const millis of [80, 60, 70]) note(update(byId), 1, millis);
  expect(allowed()).toEqual([120, 60, 60]);
});

test('shapes that are made from data push out the oldest', () => {
  const recent = createRecent();
  for (let n = 0; n <= 1000; n++) recent.set(String(n), n, 0);
  expect([recent.get('0', 0), recent.get('1', 0)]).toEqual([undefined, 1]);
});
