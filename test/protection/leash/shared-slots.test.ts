import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { createTableStore } from '../../../functions/emulators/table.js';
import { createSharedSlots } from '../../../functions/protection/leash/shared-slots.js';
import { createVirtualClock, seeded } from '../../simulation/virtual-clock.js';

test('many slots are spread over partitions, and their limit holds across them', async () => {
  const table = createTableStore();
  const parts = { table, clock: createVirtualClock(), random: seeded(1), newId: randomUUID };
  const claim = { key: 'a', waiter: { queue: 'job', bucket: 'work' } };
  let limit = 60;
  const shared = createSharedSlots(parts, 'main:read', async () => limit);
  const taken = [];
  for (let time = 0; time < 300; time++) {
    const answer = await shared.ask(claim);
    if ('free' in answer) taken.push(answer);
  }
  const stored = () => [0, 24, 48].map((first) => table.peek(`leash#main:read#${first}`).length);
  expect([taken.length, stored()]).toEqual([60, [24, 24, 12]]);

  limit = 30;
  for (const slot of taken) if (!(await slot.mayKeep(claim))) await slot.free();
  expect(stored()).toEqual([24, 6, 0]);
});
