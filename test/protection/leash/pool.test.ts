import { expect, test, vi } from 'vitest';
import { createPool } from '../../../functions/protection/leash/pool.js';
import { createVirtualClock } from '../../simulation/virtual-clock.js';

/** A pool whose table gives `answer` after some time, with one request. */
function askedOnce(answer, millis) {
  const clock = createVirtualClock();
  const shared = { ask: () => clock.sleep(millis).then(() => answer), leaveLine: vi.fn(async () => {}) };
  const pool = createPool({ clock, log: { warn() {} } }, shared);
  const withdraw = pool.request({ key: 'a', mostSlots: 1, grant: (giveBack) => giveBack(), countHeld: () => () => {} });
  return { clock, shared, pool, withdraw };
}

test('a slot that is won after its job has ended is freed before the process can be frozen', async () => {
  const free = vi.fn(async () => {});
  const { clock, pool, withdraw } = askedOnce({ free }, 100);
  withdraw();
  const freedAtClose = pool.close().then(() => free.mock.calls.length);
  await clock.run(1);
  expect(await freedAtClose).toBe(1);
});

test('a place in the line that a slow table gives too late is left', async () => {
  const { clock, shared } = askedOnce({ pauseMillis: 10 }, 5000);
  await clock.run(4);
  shared.leaveLine.mockClear();
  await clock.run(2);
  expect(shared.leaveLine).toHaveBeenCalledOnce();
});
