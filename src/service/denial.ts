import type { SaslOptions } from '../broker/connection.ts';
import { BrokerError } from '../broker/errors.ts';

/** Somebody to whom the catalog gives ACLs, and who is acting in their place. */
export interface Account {
  /** Such as `the service geocoder`. */
  readonly role: string;
  readonly principal: string;
  /** The catalog key that changes the principal. */
  readonly key: string;
  readonly env: string;
  /** Unknown for a certificate or a token, which only the broker turns into a principal. */
  readonly login: string | undefined;
}

export function loginOf(sasl: SaslOptions | undefined): string | undefined {
  return sasl && 'username' in sasl ? sasl.username : undefined;
}

/**
 * Kafka answers a wrong login and a catalog that was never applied in the same words. Only the catalog tells them
 * apart, so this throws the denial again with the step that fits. Any other error is thrown as it is.
 */
export function explainDenial(error: unknown, { role, principal, key, env, login }: Account): never {
  if (!(error instanceof BrokerError) || !/^(topic|group|transactional-id)-denied$/.test(error.code)) throw error;
  const apply = `\`millrace apply --env ${env}\``;
  let next = `The catalog's ACLs for ${role} go to ${principal}. Connect as that principal, and check that ${apply} has run.`;
  if (`User:${login}` === principal) next = `${principal} lacks an ACL of the catalog. Run ${apply} to grant it.`;
  else if (login !== undefined) {
    next = `The login is "${login}", but the catalog's ACLs for ${role} go to ${principal}. Use its credentials, or set ${key} and run ${apply}.`;
  }
  const problem = error.message.replace(` ${error.next}`, '');
  throw new BrokerError(error.remedy, error.code, problem, { next, refused: error.refused, cause: error.cause });
}
