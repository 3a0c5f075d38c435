import { listOf } from '../../core/spelling.ts';
import { diagnose } from '../../operations/doctor/doctor.ts';
import { print } from '../output.ts';
import type { ClusterFlags } from '../shared-options.ts';
import { counted } from '../table.ts';
import { withDeployment } from './connect-deployment.ts';
import { inertJson, printLines } from './terminal.ts';

export async function doctorCommand(flags: ClusterFlags): Promise<void> {
  const diagnosis = await withDeployment(flags, diagnose);
  const { findings, checked, skipped } = diagnosis;
  const errors = findings.filter(({ severity }) => severity === 'error').length;
  if (errors > 0) process.exitCode = 1;
  if (flags.json) return print(inertJson(diagnosis));
  printLines([
    ...findings.flatMap(({ severity, message, code, next }) => [`${severity}: ${message} [${code}]`, `  ${next}`]),
    ...skipped.map(({ check, reason }) => `not checked: ${check}. ${reason}`),
    `${counted(errors, 'error')}, ${counted(findings.length - errors, 'warning')}. Checked ${listOf(checked)}.`,
  ]);
}
