/** Every figure that steering goes by. steer.ts states the rule, and docs/protection.md works through an example. */

/** The monitor decides this often. */
export const ROUND_MILLIS = 5000;

// How much pressure our jobs may cause.

/** What they may add to the pressure that was already there. A metric's target is the user's own aim, so they may use most of it. */
export const MAY_ADD = { mongodb: 0.4, metric: 0.9 };

/** Nor may they take more than this share of the room that is left under 1, where the brake begins. The rest is for their swings. */
export const SHARE_OF_ROOM = { mongodb: 2 / 3, metric: 0.9 };

// The background.

/** How far back steering looks. */
export const HISTORY_MILLIS = 120_000;

/** The history is stored, so of a metric with a long period it keeps at most this many rounds for each lag. */
export const ROUNDS_PER_LAG = 40;

/** The background is the pressure that this share of rounds stays under: the top of its swings, but not one spike. */
export const BACKGROUND_QUANTILE = 0.85;

/** Less load than this, which is one job in the database, adds no pressure worth counting. */
export const NEGLIGIBLE_LOAD = 1;

/** Loads within this factor count as the same. */
export const SAME_LOAD = 1.2;

/** Loads that differ by this factor tell how much of their pressure is ours. */
export const FAR_APART = 2;

/** It takes this many rounds at a load to know its pressure. */
export const ROUNDS_AT_A_LOAD = 3;

/** Buckets that pressure holds at their floors try a step this often, to see whether that pressure is theirs at all. */
export const FLOOR_TRIAL_MILLIS = 600_000;

// Steps.

/** Pressure rises faster than load, so a step applies only this power of the ratio of room to added pressure. */
export const DAMPING = { raise: 0.5, cut: 0.7 };

/** Less added pressure than this cannot be told from none. */
export const LEAST_ADDED = 0.015;

/** With this many times the room that our load takes, a step is at least a negligible load. */
export const ROOM_TO_SPARE = 2;

/** The most that one step multiplies a cap by. */
export const LARGEST_STEP = 4;

/** A step that is taken only to see what it does. */
export const TRIAL_STEP = 1.5;

/** A smaller change of a cap is not worth an update of its mapping. */
export const SMALLEST_CHANGE = 0.1;

/** Pressure and activity each show a change up to this much later. */
export const LAG_MILLIS = 10_000;

/** A metric shows a change this many of its periods later still. */
export const METRIC_LAG_PERIODS = 2.5;

/** After an overshoot, the load may be twice what fitted then once this long has passed, and 16 times after twice as long. */
export const CAUTION_MILLIS = 300_000;

/** What fitted is taken to be at least this share of the recent peak. Pressure far past the aim, as in a failover, says little. */
export const LEAST_THAT_FITS = 1 / 3;

/** No raise may bring the longer jobs past this share of their timeout, even if it does nothing but slow them down. */
export const TIMEOUT_SHARE = 0.8;

/** A job that takes longer than this many times the mean is an outlier, and not one of "the longer jobs". */
export const LONGER_JOB = 1.75;

// Buckets.

/** A bucket that works with this much of its cap would use more. */
export const FULL = 0.7;

/** A raise has shown its load once this share of the consumers have ended the job that they began with. */
export const TURNED_OVER = 0.9;

/** A raised cap takes time to fill, and is not lowered for standing empty before this. */
export const FILL_MILLIS = 60_000;

/** Slots rise to this many times those in use, and a cap that is not in use rests at as many times its recent peak. */
export const HEADROOM = 2;

export const PEAK_HALF_LIFE_MILLIS = 45_000;

/** How near its timeouts a bucket is goes by this many of its latest jobs. */
export const LATEST_JOBS = 20;

/** More consumers slow a job down only if it spends this much of its time in the database. */
export const MOSTLY_DATABASE = 0.5;

/** A smaller change of load or of pressure could be chance. */
export const CLEAR_CHANGE = 1.4;

/** Where jobs are long, the caution after an overshoot or a wait for slots lasts for at least this many of them. */
export const JOBS_TO_REMEMBER = 4;

// The knee.

/** Fewer commands say more about themselves than about the database. */
export const PACE_COMMANDS = 30;

/** The work changes, so after this long a step above the knee is tried. */
export const KNEE_WAIT_MILLIS = { first: 30_000, most: 240_000 };
