/** The benchmark's jobs file. */
import { setTimeout as sleep } from 'node:timers/promises';
import { defineJob } from 'queue-router';
import { createConsumer } from 'queue-router/lambda';
import { search } from '../../../functions/local/demo/helpdesk.js';
import { searchArchive } from './archive.js';

const tickets = async (job) => (await job.mongo()).db('helpdesk').collection('tickets');

export const handler = createConsumer([
  defineJob('scan_*').handle(async (_, job) => {
    await search(await tickets(job));
  }),
  defineJob('light_*').handle(async (_, job) => {
    await sleep(2000);
    await (await tickets(job)).findOne({ _id: 1 });
  }),
  defineJob('neighbour').handle(async (_, job) => {
    await (await tickets(job)).findOne({ _id: 1 });
    await sleep(1000);
  }),
  defineJob('report').handle(async (payload: { scan: boolean }, job) => {
    await (payload.scan ? searchArchive(await job.mongo()) : (await tickets(job)).findOne({ _id: 1 }));
  }),
  defineJob('email').handle(() => sleep(20)),
]);
