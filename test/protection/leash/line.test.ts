import { expect, test } from 'vitest';
import { pauseMillis } from '../../../functions/protection/leash/line.js';

test('a consumer that has reached the front after a long wait looks often, until the line stands still again', () => {
  const progress = { since: 0, firstAhead: 3, ahead: 0, movedAt: 30_000 };
  expect([30_000, 32_000, 60_000].map((now) => pauseMillis(progress, 2, now))).toEqual([20, 250, 1000]);
});

test('a newcomer to a long line sleeps for long only if the slots are few', () => {
  const progress = { since: 0, firstAhead: 99, ahead: 99, movedAt: 0 };
  expect([2, 100].map((slots) => Math.round(pauseMillis(progress, slots, 10)))).toEqual([498, 80]);
});
