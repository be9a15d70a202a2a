/**
 * Keeps one job's heavy commands within the database's slots.
 *
 * - A read goes out on a leash, a short `maxTimeMS`. If the server stops it, it is sent again, unleashed, in a slot.
 * - What cannot be sent twice is judged by its plan and its past, and waits for a slot before it is sent.
 * - A transaction counts as a write. It waits only before its first command, and keeps that slot to its end.
 */
import type { ClientSession } from 'mongodb';
import { KILLED_FOR_COST } from '../../kernel/delivery/retry.js';
import { type Signal, signalOf } from '../../kernel/deployment/deployment.js';
import type { Guard, HeavyCommand } from '../../kernel/guard.js';
import type { DatabaseReport } from '../../kernel/ports.js';
import { accessOf, leashed, mayBeLeashed, riskySearchesOf, shapeOfAll } from '../../protection/leash/kind.js';
import { createPast, createRecent, isSuspect, type Plan, staysHeavy } from '../../protection/leash/past.js';
import { createWriteWaits } from '../../protection/leash/write-waits.js';
import { type CommandListener, OWN_COMMENT } from './commands.js';
import { createGate, type Ending } from './gate.js';
import { createHeavyCommands } from './heavy-commands.js';
import type { HeldCommand, Reply } from './held-command.js';
import { openCursorOf } from './internals.js';
import { CLEANUP, ENDS_TRANSACTION, SETS_UP } from './interrupt.js';

export interface Leash extends CommandListener {
  /** `database` is its name in `queues.yml`. A command that needs no wait is sent before this returns. */
  hold(database: string, command: HeldCommand): Promise<Reply>;
  /** Later commands are left alone, unless one has been refused. */
  finish(ending: Ending): Pick<DatabaseReport, 'heavy' | 'slotWaitMillis'>;
}

type Access = 'read' | 'write';

/** A search, and each `getMore` of its cursor. */
interface Work {
  signal: Signal;
  /** Worked out when it is first called, since a quick read seldom needs it. */
  shape(): string;
  opener: HeldCommand;
  /** Why it needs a slot. */
  why?: HeavyCommand['why'];
  plan?: Plan;
  wasHeavy?: boolean;
}

interface Transaction {
  /** It is known by its first command. */
  shape: string;
  release?(): void;
  wasHeavy?: boolean;
}

/** `MaxTimeMSExpired`, and what mongos may make of a shard's. */
const OUT_OF_TIME = [50, 202, 262, 407];

/** What the server may make of it when it stops JavaScript, as in `$where`. Before the leash has run out, they mean something else. */
const SCRIPT_STOPPED = [1, 11601];

/** Call it once in a process, and its result once for each job. `scans` never rejects. */
export function createLeashes(
  scans: (command: HeldCommand) => Promise<boolean>,
  onInterrupt: (reason: Error) => void,
): (guard: Guard) => Leash {
  const past = createPast();
  const writeWaits = createWriteWaits();
  const plans = createRecent<Plan | Promise<Plan>>();
  /** Reads that have lately left a cursor open. A leash would only have them sent twice. */
  const long = createRecent<true>();
  /** The owners of whom `past` or `long` has anything to say. */
  const remembered = createRecent<true>();

  function planOf({ signal, shape, opener }: Work): Plan | Promise<Plan> {
    const key = `${signal} ${shape()}`;
    const known = plans.get(key, Date.now());
    if (known) return known;
    const asked = scans(opener).then((scans) => {
      const plan = { scans, quickRuns: 0 };
      plans.set(key, plan, Date.now());
      return plan;
    });
    plans.set(key, asked, Date.now());
    return asked;
  }

  return (guard) => {
    const { owner, onlyObserves } = guard;
    const heavy = createHeavyCommands(guard);
    const gate = createGate(guard, heavy, onInterrupt);
    const cursors = new Map<string, Work>();
    const transactions = new Map<ClientSession, Transaction>();
    /** The unleashed commands under way, each with the call that counts it. */
    const running = new Set<() => void>();
    let hasHeld = false;

    const takeSlot = (wanted: HeavyCommand, command: HeldCommand): Promise<() => void> =>
      gate.takeSlot({ ...wanted, mayWait: transactions.size === 0, connections: command.connections() }, command);

    /** Gives nothing if the command must be sent again. */
    async function tryOnLeash(work: Work, command: HeldCommand, leashMillis: number): Promise<Reply | undefined> {
      let reply: Reply;
      try {
        reply = await command.send(leashed(command.document, leashMillis, command.isForCursor));
      } catch (error) {
        if (codeOf(error) === KILLED_FOR_COST)
          heavy.count({ signal: work.signal, shape: work.shape(), why: 'killed' }, command.millis(), true);
        const isScriptStopped =
          SCRIPT_STOPPED.includes(codeOf(error)) && command.millis() >= leashMillis && !gate.hasEnded();
        if (!OUT_OF_TIME.includes(codeOf(error)) && !isScriptStopped) throw error;
        work.why = 'stopped';
        return undefined;
      }
      const cursor = openCursorOf(reply);
      if (!cursor) return reply;
      // The leash counts over a cursor's whole life, and would fail a later `getMore`.
      long.set(`${owner} ${work.shape()}`, true, Date.now());
      remembered.set(owner, true, Date.now());
      const collection = cursor.namespace.slice(cursor.namespace.indexOf('.') + 1);
      await command.send({ killCursors: collection, cursors: [cursor.id] }).catch(() => {});
      return undefined;
    }

    async function sendUnleashed(work: Work, command: HeldCommand, leashMillis: number): Promise<Reply> {
      const transaction = command.session && transactions.get(command.session);
      const { signal, why } = work;
      const shape = work.shape();
      const needsSlot = why && !onlyObserves && !transaction?.release;
      const release = needsSlot ? await takeSlot({ signal, shape, why }, command) : undefined;
      let isKilled = false;
      let cursor: bigint | undefined;

      const count = (): void => {
        if (!running.delete(count)) return;
        const now = Date.now();
        const isWrite = signal.endsWith(':write');
        const waitedMillis =
          isWrite && !transaction ? writeWaits.millisOf(signal, command, work.plan?.scans === false, now) : 0;
        const millis = Math.max(0, command.millis() - waitedMillis);
        // A write's wait varies, so a short one counts only if it scans.
        const isWatched = why !== undefined && (!isWrite || work.plan?.scans === true);
        const isLong = isKilled || millis >= leashMillis;
        const isHeavy = isLong || (isWatched && staysHeavy(millis, leashMillis));
        const reason = isKilled ? 'killed' : (why ?? (onlyObserves ? 'stopped' : 'known'));
        if (why || isHeavy) heavy.count({ signal, shape, why: reason }, millis, isHeavy);
        if (work.plan) work.plan.quickRuns = isHeavy ? 0 : work.plan.quickRuns + 1;
        if (isHeavy) [work.wasHeavy, work.why] = [true, why ?? 'known'];
        if (isHeavy) remembered.set(owner, true, now);
        if (isHeavy && transaction) transaction.wasHeavy = true;
        if (isLong || !(work.wasHeavy || cursor)) past.note(owner, shape, isLong, now);
        else if (isHeavy && why) past.noteShort(owner, { shape, why }, now);
      };
      running.add(count);
      try {
        const reply = await command.send();
        cursor = openCursorOf(reply)?.id;
        if (cursor) cursors.set(String(cursor), work);
        else if (command === work.opener) long.set(`${owner} ${shape}`, undefined, 0);
        return reply;
      } catch (error) {
        isKilled = codeOf(error) === KILLED_FOR_COST;
        throw error;
      } finally {
        count();
        release?.();
      }
    }

    /** For what cannot be stopped. A transaction that has begun would not wait, so nothing is asked for it. */
    function judgeByPlan(work: Work): Promise<void> | undefined {
      if (work.plan || onlyObserves || transactions.size > 0) return undefined;
      const heed = (plan: Plan): undefined => {
        work.plan = plan;
        if (isSuspect(plan)) work.why ??= 'plan';
      };
      const plan = planOf(work);
      return plan instanceof Promise ? plan.then(heed) : heed(plan);
    }

    async function beginTransaction(session: ClientSession, signal: Signal, command: HeldCommand, work?: Work) {
      const { name, databaseName, document } = command;
      const shape = `transaction of ${work?.shape() ?? `${databaseName}.${document[name]}.${name}(…)`}`;
      const why = work?.why ?? (past.isHeavy(owner, shape, Date.now()) ? 'known' : undefined);
      const release = why && !onlyObserves ? await takeSlot({ signal, shape, why }, command) : undefined;
      // Commands that begin a transaction side by side need only one slot.
      if (transactions.has(session) || gate.hasEnded()) release?.();
      else transactions.set(session, { shape, release });
    }

    function endTransaction(session: ClientSession): void {
      const transaction = transactions.get(session);
      if (!transaction) return;
      transactions.delete(session);
      transaction.release?.();
      past.note(owner, transaction.shape, transaction.wasHeavy ?? false, Date.now());
    }

    async function getMore(command: HeldCommand): Promise<Reply> {
      const id = String(command.document.getMore);
      const work = cursors.get(id);
      const leashMillis = work && guard.leashMillis(work.signal);
      cursors.delete(id);
      if (!work || leashMillis === undefined) return command.send();
      const judging = work.why ? undefined : judgeByPlan(work);
      if (judging) await judging;
      return sendUnleashed(work, command, leashMillis);
    }

    async function search(database: string, access: Access, command: HeldCommand): Promise<Reply> {
      const used = signalFor(database, access, command.isForSecondary);
      const announcing = gate.announce(used);
      if (announcing) await announcing;
      const session = command.session?.inTransaction() ? command.session : undefined;
      const signal = session ? signalOf(database, 'write') : used;
      const leashMillis = guard.leashMillis(signal);
      if (leashMillis === undefined) return command.send();

      const now = Date.now();
      const work = workOf(signal, command);
      const mayBeKnown = work && remembered.get(owner, now);
      if (mayBeKnown && past.isHeavy(owner, work.shape(), now)) work.why = 'known';
      const isLong = mayBeKnown && long.get(`${owner} ${work.shape()}`, now);
      const isRepeatable = mayBeLeashed(command.name, command.document, session !== undefined);

      if (work && !isRepeatable) {
        const judging = judgeByPlan(work);
        if (judging) await judging;
      } else if (work && !work.why && !isLong && !onlyObserves) {
        if (command.limitMillis <= leashMillis) return command.send();
        const reply = await tryOnLeash(work, command, leashMillis);
        if (reply) return reply;
      }
      if (session && !transactions.has(session)) await beginTransaction(session, signal, command, work);
      return work ? sendUnleashed(work, command, leashMillis) : command.send();
    }

    return {
      async hold(database, command) {
        const { name, document, session } = command;
        hasHeld = true;
        if (SETS_UP.test(name)) return command.send();
        if (!CLEANUP.test(name) && document.comment !== OWN_COMMENT) gate.check();
        if (gate.hasEnded()) return command.send();
        // The driver sends no abort for a transaction whose first command was never sent.
        for (const one of transactions.keys()) if (!one.inTransaction()) endTransaction(one);
        if (session && ENDS_TRANSACTION.test(name)) return command.send().finally(() => endTransaction(session));
        if (name === 'getMore') return getMore(command);
        if (name === 'killCursors') for (const id of document.cursors ?? []) cursors.delete(String(id));
        const access = accessOf(name, document);
        return access ? search(database, access, command) : command.send();
      },
      // The commands of an unknown driver cannot wait for the answer, but the guard learns from them what the job uses.
      started({ database, name, document }) {
        const access = hasHeld || gate.hasEnded() || SETS_UP.test(name) ? undefined : accessOf(name, document);
        const isForSecondary = /^secondary/.test(document.$readPreference?.mode);
        if (access) gate.announce(signalFor(database, access, isForSecondary))?.catch(() => {});
      },
      ended(command, millis, reply) {
        if (reply) writeWaits.note(signalOf(command.database, 'write'), command, reply, millis, Date.now());
      },
      finish(ending) {
        gate.end(ending);
        for (const count of running) count();
        for (const session of transactions.keys()) endTransaction(session);
        return heavy.finish();
      },
    };
  };
}

/** Undefined for a command that cannot be heavy. */
function workOf(signal: Signal, opener: HeldCommand): Work | undefined {
  const searches = riskySearchesOf(opener.name, opener.databaseName, opener.document);
  let shape: string | undefined;
  return searches.length === 0 ? undefined : { signal, opener, shape: () => (shape ??= shapeOfAll(searches)) };
}

function signalFor(database: string, access: Access, isForSecondary: boolean): Signal {
  return signalOf(database, access === 'read' && isForSecondary ? 'secondary' : access);
}

/** With `timeoutMS`, the driver wraps the server's error in one of its own. */
function codeOf(error: unknown): number {
  const { name, code, cause } = error as { name?: string; code?: unknown; cause?: { code?: unknown } };
  return Number(name === 'MongoOperationTimeoutError' ? cause?.code : name === 'MongoServerError' && code);
}
