import { expect, test } from 'vitest';
import { playStory } from '../../functions/local/demo/story.js';

test('a bad query in a busy bucket is named with its index and moved away from its neighbours, and every job runs', {
  timeout: 300_000,
}, async () => {
  const told = [];
  const ending = await playStory({ tell: (text) => told.push(text), show: () => {} });

  expect(ending).toMatchObject({ done: ending.posted, dead: 0, blamed: ['merge_tickets'] });
  expect(ending.named.query).toEqual({
    namespace: 'helpdesk.tickets',
    shape: 'update({ requester: ? })',
    plan: 'COLLSCAN',
    index: 'db.getSiblingDB("helpdesk").getCollection("tickets").createIndex({ requester: 1 })',
  });
  expect(told.join('\n')).toContain(ending.named.query.index);

  const bucketsOf = (name) => ending.jobs.flatMap(({ queue, bucket }) => (queue === name ? bucket : []));
  expect(new Set(bucketsOf('apply_triggers'))).toEqual(new Set(['automation']));
  const culprits = bucketsOf('merge_tickets');
  expect(culprits.filter((bucket) => bucket === 'slow').length).toBeGreaterThan(culprits.length / 2);
});
