/** The brake holds a job while the pressure is too high, and excuses a failure that an overload explains. */

import { SQS } from '../../kernel/base/limits.js';
import { deferOnPressure } from '../../kernel/delivery/outcome.js';
import { momentOf } from '../../kernel/delivery/task.js';
import type { Feature } from '../../kernel/feature.js';
import { excuseFor } from './excuse.js';
import { brakeStep } from './step.js';
import { createKnownUses } from './uses.js';

export const braking: Feature = {
  consume({ deployment, table, clock, random, newId, log }, { metrics, inFlightLimit = SQS.inFlight }) {
    const parts = { deployment, table, metrics, clock, random, newId, log };
    const knownUses = createKnownUses(parts);
    return {
      admit: brakeStep(parts, knownUses, inFlightLimit),
      async run(task, next) {
        const ran = await next();
        if (ran.database?.mayHideUse) task.used = new Set([...task.settings.uses, ...(task.used ?? [])]);
        if (task.settings.learnsUses) knownUses.note(task.delivery.header.queue, task.used ?? []);
        if (ran.result.kind === 'failed') ran.result.outage ??= await excuseFor(parts, task, ran);
        return ran;
      },
      // Whatever the handler made of the command's error, it has not done its work.
      decide: ({ heldMidway, delivery, settings }, { outcome }) =>
        heldMidway && outcome.kind !== 'cancelled'
          ? Promise.resolve(deferOnPressure(delivery, heldMidway.reason, settings, false, momentOf(parts)))
          : undefined,
    };
  },
};
