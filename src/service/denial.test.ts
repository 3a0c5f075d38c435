import { expect, test } from 'vitest';
import { BrokerError } from '../broker/errors.ts';
import { explainDenial } from './denial.ts';

const account = { role: 'the client crm', principal: 'User:crm', key: 'clients.crm.principal', env: 'prod' };

test.each([
  ['crm', /^Denied\. User:crm lacks an ACL.*apply --env prod/],
  ['web', /^Denied\. The login is "web", but .* User:crm\. .*clients\.crm\.principal/],
  [undefined, /^Denied\. .* Connect as that principal, and check/],
])('a denial under the login %s says what to do', (login, advice) => {
  const denied = new BrokerError('configure', 'group-denied', 'Denied.', { next: 'Ask somebody.' });
  expect(() => explainDenial(denied, { ...account, login })).toThrow(
    expect.objectContaining({ code: 'group-denied', remedy: 'configure', message: expect.stringMatching(advice) }),
  );
});

test('a right on the cluster is not the catalog’s to grant, so its denial stays as it is', () => {
  const denied = new BrokerError('configure', 'cluster-denied', 'Denied.', { next: 'Grant it Describe.' });
  expect(() => explainDenial(denied, { ...account, login: 'web' })).toThrow(/Describe\.$/);
});
