import { BrokerError } from '../../broker/errors.ts';
import type { Deployment } from '../deployment.ts';
import { checkBrokerSettings, checkControllers, checkDisks, checkVersion, type Patient } from './cluster-checks.ts';
import type { Finding } from './finding.ts';
import {
  checkKafkasTopics,
  checkPendingOffsets,
  checkReplicas,
  checkTopicSettings,
  checkTransactions,
} from './topic-checks.ts';

export interface Diagnosis {
  /** Errors first. */
  readonly findings: readonly Finding[];
  readonly checked: readonly string[];
  /** What could not be looked at, and so may hide more. */
  readonly skipped: readonly { readonly check: string; readonly reason: string }[];
}

/** Each with the right that it needs, where the operator's ACLs do not include that. */
const CHECKS: readonly (readonly [string, (patient: Patient) => Promise<Finding[]>, string?])[] = [
  ['version', checkVersion],
  ['controllers', checkControllers, 'Describe on the cluster'],
  ['broker settings', checkBrokerSettings, 'DescribeConfigs on the cluster'],
  ['disks', checkDisks, 'Describe on the cluster'],
  ['replicas', checkReplicas],
  ['topic settings', checkTopicSettings, "DescribeConfigs on the system's topics"],
  ["Kafka's own topics", checkKafkasTopics, 'Describe on __consumer_offsets and __transaction_state'],
  ['transactions', checkTransactions],
  ['pending offsets', checkPendingOffsets, 'Read on __consumer_offsets'],
];

/** Finds what would break the guarantees or the sizing. It writes nothing. */
export async function diagnose({ admin, topology, clock }: Deployment): Promise<Diagnosis> {
  let listed: ReturnType<Patient['openTransactions']> | undefined;
  const openTransactions = () => {
    listed ??= admin.openTransactions();
    return listed;
  };
  const patient = { admin, topology, cluster: await admin.describeCluster(), now: clock.now(), openTransactions };
  const findings: Finding[] = [];
  const checked: string[] = [];
  const skipped: { check: string; reason: string }[] = [];
  for (const [check, run, right] of CHECKS) {
    try {
      findings.push(...(await run(patient)));
      checked.push(check);
    } catch (error) {
      if (!(error instanceof BrokerError)) throw error;
      skipped.push({ check, reason: right && error.code.endsWith('-denied') ? `It needs ${right}.` : error.message });
    }
  }
  const rank = ({ severity }: Finding): number => Number(severity === 'warning');
  return { findings: findings.sort((a, b) => rank(a) - rank(b)), checked, skipped };
}
