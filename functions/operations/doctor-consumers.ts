/** The checks of `doctor` that go by what the consumers found in their own functions. Each says nothing of a part that is not in use. */
import { type Deployment, findResource } from '../kernel/deployment/deployment.js';
import { fingerprintOf } from '../kernel/deployment/fingerprint.js';
import { type Check, failed, ok, warning } from '../kernel/doctor.js';
import { TRIAL_COLLECTION } from '../protection/selftest.js';
import { type Inspected, SECRET_FIX } from './doctor-jobs.js';

/** There is at least one answer. */
type Judge = (answers: Inspected[], deployment: Deployment) => Check | undefined;

const TABLE_FIX = "Deploy again, and look for a policy that keeps the consumers' role from the table.";

const listOf = (names: string[]): string => [...new Set(names)].join(', ');

const checkSecrets: Judge = (answers, { secrets }) => {
  const problem = answers.find(({ secretProblem }) => secretProblem)?.secretProblem;
  if (problem) return failed('secrets', problem, SECRET_FIX);
  return secrets && ok('secrets', `The consumers have read ${listOf(Object.keys(secrets))}.`);
};

const checkConnect: Judge = (answers, deployment) => {
  const names = answers.flatMap(({ connect }) => connect);
  if (names.length === 0) return undefined;
  const unknown = names.filter((name) => findResource(deployment, name)?.kind !== 'mongodb');
  if (unknown.length > 0) {
    const fix = 'Use the names under "databases" in queues.yml. Until then that client is never opened.';
    return failed('connect', `"connect" names ${listOf(unknown)}, which is not a database.`, fix);
  }
  const pinged = answers.flatMap(({ databases }) => databases).filter(({ name }) => names.includes(name));
  const broken = pinged.find(({ error }) => error !== undefined);
  if (broken) {
    const fix = 'Check the secret, and that the function under "connect" passes on its options and returns the client.';
    return failed('connect', `The application's client for ${broken.name} does not work: ${broken.error}`, fix);
  }
  const unused = names.filter((name) => !pinged.some((database) => database.name === name));
  return unused.length === 0
    ? ok('connect', `The application's own client reached ${listOf(names)}.`)
    : warning(
        'connect',
        `No bucket that answered uses ${listOf(unused)}.`,
        'Add it to the "uses" of the queues that do.',
      );
};

const checkLeash: Judge = (answers, { mode }) => {
  const problem = answers.find(({ heavySlotProblem }) => heavySlotProblem)?.heavySlotProblem;
  if (problem) {
    const fix = `${TABLE_FIX} Until then every consumer runs heavy commands, with no limit across them.`;
    return failed('leash', `A consumer could not take a slot for a heavy command: ${problem}`, fix);
  }
  const harm = 'so heavy commands are not limited';
  const versions = answers.flatMap(({ unknownDrivers = [] }) => unknownDrivers);
  if (versions.length > 0) {
    const detail = `The leash cannot hold the commands of MongoDB driver ${listOf(versions)}, ${harm}.`;
    return warning('leash', detail, 'Use driver 6.5 or later, or 7, or upgrade queue-router.');
  }
  const trials = answers.flatMap(({ leashes = [] }) => leashes);
  const loose = trials.find(({ wasStopped }) => wasStopped === false);
  if (loose) {
    const fix =
      'Check that the server, and any proxy before it, obeys maxTimeMS, and that the client under "connect" is of a driver in the bundle.';
    return warning('leash', `A read on ${loose.name} outlasted its leash and was not stopped, ${harm}.`, fix);
  }
  const untried = trials.find(({ error }) => error !== undefined);
  if (untried) {
    const fix = `Jobs do not depend on this. The trial needs $facet, a database in the connection string, and a user who may read ${TRIAL_COLLECTION} there. The collection need not exist.`;
    return warning('leash', `The leash could not be tried on ${untried.name}: ${untried.error}`, fix);
  }
  if (trials.length === 0) return undefined;
  const names = listOf(trials.map(({ name }) => name).sort());
  const detail = `A slow read on ${names} was stopped and sent again, and the consumers can take slots.`;
  return ok('leash', mode === 'observe' ? `${detail} In observe mode, no job's read is stopped.` : detail);
};

const checkBundling: Judge = (answers) => {
  const loads = answers.flatMap(({ bucket, packages }) => packages.map((one) => ({ ...one, bucket })));
  if (loads.length === 0) return undefined;
  const broken = loads.filter(({ error }) => error !== undefined);
  const worst = broken.find(({ isExternal }) => !isExternal) ?? broken[0];
  if (!worst) return ok('bundling', `Every consumer can load ${listOf(loads.map(({ name }) => name))}.`);
  const buckets = broken.filter(({ name }) => name === worst.name).map(({ bucket }) => bucket);
  const detail = `${worst.name} does not load in ${listOf(buckets.sort())}: ${worst.error}`;
  // A package may be left out because nothing ever imports it.
  return worst.isExternal
    ? warning('bundling', detail, 'If jobs import it, give every bucket a layer that has it.')
    : failed('bundling', detail, 'It needs a build for Linux on arm64. See "Native modules" in docs/application.md.');
};

const checkThrottles: Judge = (answers, { rules, unclassified }) => {
  const problem = answers.find(({ throttleProblem }) => throttleProblem)?.throttleProblem;
  if (problem) {
    const fix = `${TABLE_FIX} Until then queues with a limit wait.`;
    return failed('throttles', `A consumer could not lease a slot: ${problem}`, fix);
  }
  const isInUse = [...rules, unclassified].some(
    (one) => one?.settings.concurrency || one?.settings.rate || one?.settings.perTenant,
  );
  return isInUse ? ok('throttles', 'The consumers leased a slot, and freed it.') : undefined;
};

/** Any producer may make a job unique or put it in a group, so the file does not show whether this part is in use. */
const checkTracking: Judge = (answers) => {
  const problem = answers.find(({ trackingProblem }) => trackingProblem)?.trackingProblem;
  if (!problem) return ok('tracking', 'The consumers can keep the records of unique, tracked and grouped jobs.');
  const fix = `${TABLE_FIX} Until then such jobs wait.`;
  return failed('tracking', `A consumer could not keep a job's record: ${problem}`, fix);
};

/** Every other check takes the file here for what is deployed. */
const checkConfig: Judge = (answers, deployment) => {
  const fingerprint = fingerprintOf(deployment);
  const others = answers.filter((answer) => answer.fingerprint !== fingerprint).map(({ bucket }) => bucket);
  if (others.length === 0) return ok('config', 'The consumers were deployed from this queues.yml.');
  const detail = `The consumers of ${listOf(others.sort())} have another queues.yml, or another version of queue-router.`;
  return warning('config', detail, 'Deploy, or run this from the checkout that was deployed.');
};

export function checkConsumersParts(answers: Inspected[], deployment: Deployment): Check[] {
  if (answers.length === 0) return [];
  const judges = [checkConfig, checkSecrets, checkConnect, checkLeash, checkBundling, checkThrottles, checkTracking];
  return judges.flatMap((judge) => judge(answers, deployment) ?? []);
}
