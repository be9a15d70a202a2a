/** `npm run bench:storm`. docs/benchmarks.md describes the method. */
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { useLoopbackEnvironment } from '../../../functions/local/environment.js';
import { chart } from './chart.js';
import { FLOOD_POLICIES, POLICIES, runPolicies } from './policies.js';
import { report } from './report.js';

const policies = Object.keys({ ...POLICIES, ...FLOOD_POLICIES });
const options = new Command('bench:storm')
  .option('--mongodb <series...>', 'release series', ['8.0'])
  .option('--runs <count>', 'of each series; a run takes a little over half an hour', Number, 1)
  .addOption(new Option('--only <policy...>').choices(policies).default(policies))
  .option('--seconds <seconds>', "the backlog's length at the database's best pace", Number, 180)
  .option('--metric-delay <seconds>', 'how late metrics are', Number, 5)
  .option('--update-delay <seconds>', 'how long a mapping update takes', Number, 15)
  .option('--out <folder>', 'for storm.md, storm.json and storm.svg', 'bench-results')
  .option('--append', 'add to the runs that the folder holds')
  .parse()
  .opts();

useLoopbackEnvironment();
mkdirSync(options.out, { recursive: true });
const file = (extension: string) => join(options.out, `storm.${extension}`);
const runs = options.append && existsSync(file('json')) ? JSON.parse(readFileSync(file('json'), 'utf8')) : [];

const trialsOf = (run) => Object.keys(run.trials).length;

function write() {
  writeFileSync(file('json'), `[\n${runs.map((run) => JSON.stringify(run)).join(',\n')}\n]\n`);
  writeFileSync(file('md'), report(runs));
  writeFileSync(file('svg'), chart(runs.toSorted((one, other) => trialsOf(other) - trialsOf(one))[0]));
}

for (let round = 0; round < options.runs; round++) {
  for (const series of options.mongodb) {
    const { only, seconds, metricDelay: metricDelaySeconds, updateDelay: updateDelaySeconds } = options;
    const index = runs.length;
    for await (const run of runPolicies(series, { only, seconds, metricDelaySeconds, updateDelaySeconds })) {
      runs[index] = run;
      write();
    }
  }
}
write();
console.log(report(runs));
process.exit();
