/** A job's use of MongoDB: which client it gets, who holds and hears of its commands, and what happens when it ends. */

import type { MongoClient } from 'mongodb';
import { messageOf, quote, suggest } from '../../kernel/base/text.js';
import { waitAtMost } from '../../kernel/base/wait-at-most.js';
import { MONGOOSE_OUTAGE, outageBehind } from '../../kernel/delivery/retry.js';
import { type Database, type Deployment, signalOf } from '../../kernel/deployment/deployment.js';
import type { Databases } from '../../kernel/ports.js';
import type { SlowestQuery } from '../../protection/activity/database-report.js';
import { isScan } from '../../protection/query/naming.js';
import { type Query, UNKNOWN_PLAN } from '../../protection/query/query.js';
import { realClock } from '../system.js';
import { readBson } from './bson.js';
import { type ClientsParts, createClients } from './clients.js';
import { createCostMeter } from './command-costs.js';
import { measureDatabaseTime } from './database-time.js';
import { CLEANUP_MILLIS } from './driver.js';
import { type Explainable, explainCommand } from './explain.js';
import { unknownDrivers } from './internals.js';
import { createLeashes } from './leash.js';
import { trackOperations } from './operations.js';
import { asJob, findDrivers, lend, outsideJobs, type RunningJob } from './running-job.js';
import { createScanFinder } from './scans.js';
import type { SharedClient } from './shared-client.js';
import { trackSlowestCommand } from './slowest-command.js';
import { declares, usesOnlySecondaries, warnOfUndeclared } from './uses.js';

export interface MongoJobsParts extends ClientsParts {
  deployment: Pick<Deployment, 'resources'>;
  /** Whether each report names the job's collection scans. That costs an `explain` for each new shape. */
  namesScans?: boolean;
  /** Code of a job that has ended is about to be thrown this reason, or an error that has it as its cause. */
  onInterrupt?(reason: Error): void;
}

/** How long the planner is given, while a job waits for its answer. */
const PLAN_MILLIS = 2000;

const explain = (command: Explainable, millis = PLAN_MILLIS): Promise<Query> =>
  outsideJobs(() => explainCommand(command, millis));

async function mayScan(command: Explainable): Promise<boolean> {
  const query = await explain(command);
  return query.plan === UNKNOWN_PLAN || isScan(query);
}

function findDatabase(databases: Database[], name: string | undefined): Database {
  const found = databases.find((database) => (name === undefined ? databases.length === 1 : database.name === name));
  if (found) return found;
  const names = databases.map((database) => database.name);
  const problem =
    name === undefined ? 'job.mongo needs the name of a database' : `queues.yml has no database ${quote(name)}`;
  throw new Error(`${problem}. ${suggest(name ?? '', names)}`);
}

/** Call it once in a process. */
export function createMongoDatabases(parts: MongoJobsParts): Databases {
  const { deployment, log, onInterrupt = () => {} } = parts;
  const databases = deployment.resources.filter((resource) => resource.kind === 'mongodb');
  const clients = createClients(databases, parts);
  const measureCosts = createCostMeter(realClock);
  const findScans = parts.namesScans ? createScanFinder(explain) : undefined;
  const leashFor = createLeashes(mayScan, onInterrupt);
  /** Databases that a job here has waited for though its queue does not declare them. They are opened for every job. */
  const missed = new Set<string>();
  findDrivers();

  const begin: Databases['begin'] = (uses, warn, guard) => {
    const opened = new Map<string, { shared: SharedClient; client: Promise<MongoClient> }>();
    let finished = false;
    let usesUnknownClient = false;

    const leash = guard && leashFor(guard);
    const operations = trackOperations(onInterrupt);
    const costs = measureCosts();
    const time = measureDatabaseTime();
    const slowest = trackSlowestCommand();
    const scans = findScans?.();
    // `operations` is first, so that no other listener hears of a command that it refuses.
    const listeners = [operations, time, costs, slowest, warnOfUndeclared(uses, warn), leash ?? {}, scans ?? {}];

    const job: RunningJob = {
      borrowed: new Set(),
      async hold(command) {
        const meeting = clients.nameOf(command.client) ? undefined : clients.meet(command.client);
        if (meeting) await meeting;
        const database = clients.nameOf(command.client);
        usesUnknownClient ||= !database;
        return leash && database ? leash.hold(database, command) : command.send();
      },
      audienceOf(client) {
        const database = clients.nameOf(client);
        return database ? { database, listeners } : undefined;
      },
    };

    const clientOf = (database: Database): Promise<MongoClient> => {
      const shared = clients.sharedFor(database, usesOnlySecondaries(uses, database.name));
      const one = opened.get(database.name) ?? { shared, client: clients.open(database, shared) };
      opened.set(database.name, one);
      return one.client;
    };

    const isNeeded = ({ name }: Database): boolean =>
      missed.has(name) || declares(uses, name, 'read', 'write', 'secondary');

    const noticeMissed = (): void => {
      for (const database of clients.connected) {
        if (clients.sharedFor(database, false).isOpen() || isNeeded(database)) continue;
        missed.add(database.name);
        warn(`${signalOf(database.name, 'read')} or ${signalOf(database.name, 'write')}`);
      }
    };

    const slowestQuery = (): SlowestQuery | undefined => {
      const { command, millis = 0 } = slowest.read() ?? {};
      return command && { database: command.database, millis, explain: (within) => explain(command, within) };
    };

    return {
      client: async (name) => lend(await clientOf(findDatabase(databases, name)), job),
      async run(work) {
        await Promise.all(clients.connected.filter(isNeeded).map(clientOf));
        if (finished) throw new Error('The job timed out before its database was open.');
        try {
          return await asJob(job, work);
        } catch (error) {
          if (outageBehind(error) === MONGOOSE_OUTAGE) noticeMissed();
          throw error;
        }
      },
      async finish({ abort, reason, hasFailed }) {
        finished = true;
        const cutOffBy = abort ? (reason ?? new Error('The job was cut off.')) : undefined;
        const heavy = leash?.finish({ cutOffBy, hasFailed });
        const measured = { ...time.read(), ...heavy, costs: costs.finish(), slowestQuery: slowestQuery() };
        const unreachable = [...opened].some(
          ([name, { shared }]) => !shared.hasServer(usesOnlySecondaries(uses, name)),
        );
        const leftOpen = operations.open();
        const ending = operations
          .end(cutOffBy)
          ?.catch((error) => log.warn('a MongoDB cleanup failed', { error: messageOf(error) }));
        if (ending) await waitAtMost(realClock, CLEANUP_MILLIS, () => ending);
        const mayHideUse = usesUnknownClient || unknownDrivers().length > 0;
        return { ...measured, mayHideUse, unreachable, leftOpen, ...(scans && { scans: await scans.name() }) };
      },
    };
  };
  const nameOf: Databases['nameOf'] = async (client) => {
    if (!clients.nameOf(client)) await clients.meet(client);
    return clients.nameOf(client);
  };
  return { begin, readBson, nameOf, seesEveryClient: databases.length > 0, unknownDrivers };
}
