/** Who gets a signal's budget. All amounts are load. */
import type { Priority } from '../../kernel/deployment/deployment.js';

export interface Claim {
  priority: Priority;
  /** Load that the bucket keeps whatever the budget. */
  floor: number;
  wanted: number;
  /** The quarantine bucket, while it has a culprit. */
  isQuarantine?: boolean;
}

/** The slots can hold a culprit below its floor, which on a small database would leave its neighbours nothing. */
const floorOf = ({ floor, isQuarantine }: Claim): number => (isQuarantine ? 0 : floor);

/** Floors first; then equal shares up to what each wants, with low priority and quarantine served from what is left. */
export function shareOut(budget: number, claims: Claim[]): number[] {
  const grants = claims.map((claim) => Math.min(floorOf(claim), claim.wanted));
  let left = budget - grants.reduce((sum, grant) => sum + grant, 0);
  for (const low of [false, true]) {
    const waiting = [...claims.entries()]
      .filter(([, { priority, isQuarantine = false }]) => (priority === 'low' || isQuarantine) === low)
      .map(([position, claim]) => ({ position, more: Math.max(0, claim.wanted - floorOf(claim)) }))
      .sort((one, other) => one.more - other.more);
    for (const [served, { position, more }] of waiting.entries()) {
      const granted = Math.max(0, Math.min(more, left / (waiting.length - served)));
      grants[position] = (grants[position] ?? 0) + granted;
      left -= granted;
    }
  }
  return grants;
}
