/** Everything outside the process, as the runtime needs it. Every call has a deadline, set by its adapter. */
import type { MongoClient } from 'mongodb';
import type { Metric, MetricResource, QueueSettings } from './deployment/deployment.js';
import type { Guard } from './guard.js';
import type { OutgoingMessage, ReceivedMessage } from './job/message.js';

/** The process that a consumer runs in. */
export interface Host {
  /** It is to exit soon. Until then, an error that nothing catches must not end it. */
  retire(): void;
  exit(): void;
}

/** Undefined where SQS confirmed the entry; otherwise what went wrong. */
export type EntryFailure = string | undefined;

export interface Depth {
  visible: number;
  inFlight: number;
  delayed: number;
}

/** SQS. A queue is given by its name or its URL. The three calls on many entries never reject. */
export interface Queues {
  send(queue: string, messages: OutgoingMessage[]): Promise<EntryFailure[]>;
  changeVisibility(queue: string, changes: { receipt: string; seconds: number }[]): Promise<EntryFailure[]>;
  remove(queue: string, receipts: string[]): Promise<EntryFailure[]>;
  receive(
    queue: string,
    options: { count: number; waitSeconds: number; visibilitySeconds?: number },
  ): Promise<ReceivedMessage[]>;
  depth(queue: string): Promise<Depth>;
  /** Undefined if there is no such queue. */
  createdAt(queue: string): Promise<number | undefined>;
}

export interface Item<T> {
  key: string;
  value: T;
  /** New with every write. */
  version: string;
  /** Epoch milliseconds after which the table may drop the item. It can take days to, so readers check for themselves. */
  expiresAt?: number;
}

/** The keys from `from` to `to`, both included. */
export interface KeyRange {
  from: string;
  to: string;
  /** A key within the range. The page starts just beyond it. */
  after?: string;
  descending?: boolean;
  /** Items in a page, at most. */
  limit: number;
}

/** The deployment's table. `ifVersion` makes a write conditional on the stored version; null means "no item". */
export interface Table {
  get<T>(partition: string, key: string): Promise<Item<T> | undefined>;
  /** In the order of their keys, from `fromKey` on. */
  list<T>(partition: string, fromKey?: string): Promise<Item<T>[]>;
  /** One read, of 1 MB at most. If there may be more, `next` is the `after` of the following page. */
  page<T>(partition: string, range: KeyRange): Promise<{ items: Item<T>[]; next?: string }>;
  /** As `page`, through every partition, from the `after` of ''. An item may be a second out of date. */
  scan<T>(after: string, limit: number): Promise<{ items: (Item<T> & { partition: string })[]; next?: string }>;
  /** False if the condition did not hold, and nothing was written. A call that rejects may have had its effect. */
  put<T>(partition: string, item: Item<T>, ifVersion?: string | null): Promise<boolean>;
  remove(partition: string, key: string, ifVersion?: string): Promise<boolean>;
}

export interface Point {
  at: number;
  value: number;
}

export interface Datum {
  metric: Metric;
  value: number;
  /** Default: when CloudWatch receives it. */
  at?: number;
}

export type MetricQuery = Pick<MetricResource, 'metric' | 'statistic' | 'periodSeconds'>;

export interface Metrics {
  /** At one-second resolution. The data share one namespace. */
  put(data: Datum[]): Promise<void>;
  /** The points of each query, newest first. */
  get(queries: MetricQuery[], from: number, to: number): Promise<Point[][]>;
}

export interface Mapping {
  id: string;
  /** Absent if the mapping has no maximum. */
  maximumConcurrency?: number;
  /** Lambda's word for it: `Enabled`, `Updating`, `Disabled` and so on. */
  state: string;
  batchSize?: number;
  batchWaitSeconds?: number;
}

/** The event source mappings that feed each bucket's consumer. */
export interface Mappings {
  get(bucket: string): Promise<Mapping | undefined>;
  /** `busy`: Lambda refused for now, because of an update under way or its rate limit. */
  setMaximumConcurrency(id: string, maximumConcurrency: number): Promise<'accepted' | 'busy'>;
}

/** One job's use of the databases. */
export interface DatabaseUse {
  /** The name may be left out if there is only one database. */
  client(database?: string): Promise<MongoClient>;
  /** Opens the application's own clients that the job needs, and runs `work` so that its commands on them are the job's. */
  run<T>(work: () => Promise<T>): Promise<T>;
  /**
   * Ends the use, with the transactions and cursors that are open. With `abort`, the job's running and later commands
   * fail too, with `reason`. Those that wait for a slot are dropped, except the writes of a job that has not failed.
   * Never rejects.
   */
  finish(options: { abort: boolean; reason?: Error; hasFailed?: boolean }): Promise<DatabaseReport>;
}

export interface DatabaseReport {
  /** How long the job's commands took. */
  databaseMillis: number;
  /** False if no command of the job was seen: it made none, or made them on a client that we do not watch. */
  databaseMeasured: boolean;
  /** It may have made commands that were not seen, on a client or a driver that we cannot watch. */
  mayHideUse?: boolean;
  /** A database had no server to take them. */
  unreachable: boolean;
  /** How many of each the job had not closed. */
  leftOpen?: { transactions: number; cursors: number };
  /** In tests and `dev`: the collection scans that no earlier job has shown, each with its index or some advice. */
  scans?: { query: string; plan: string; fix?: string }[];
}

export interface Databases {
  /** Opens nothing until `client` or `run` is called. `warn` hears of a use that the queue's `uses` leaves out. */
  begin(uses: QueueSettings['uses'], warn: (access: string) => void, guard?: Guard): DatabaseUse;
  /** The database of `queues.yml` that a client is for, if any. */
  nameOf?(client: MongoClient): Promise<string | undefined>;
  /** Makes one of the driver's values, such as an ObjectId, from its Extended JSON. */
  readBson(json: object): Promise<object>;
  /** It also sees clients that the application opens by itself, so every job goes through `run`. */
  seesEveryClient?: boolean;
  /** The versions of the drivers in this process whose commands can be watched, but not held. */
  unknownDrivers?(): string[];
}

export interface LoadedPackage {
  name: string;
  /** It is under `bundling.external`, and not under `bundling.nodeModules`. */
  isExternal: boolean;
  error?: string;
}

/** One for each process, whatever number of invocations and runs that holds. */
export interface Lifetime {
  /** `error` is what the interrupted code is about to be thrown. It may have no catch for it, which must harm no other job. */
  retire(error: Error): void;
  isRetired(): boolean;
  /** For a handler of this queue that has outlasted its grace. Gives the time by which the process will have ended. */
  abandon(queue: string): number;
  /** Notes a run that may take this long. Call the result when it is over. */
  expectRun(millis: number): () => void;
  /** A retired process exits at the end of its last invocation, which therefore gives Lambda no answer. */
  invocation<Result>(work: () => Promise<Result>): Promise<Result>;
}
