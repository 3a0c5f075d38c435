import { apiVersionsV3, metadataV12 } from '@platformatic/kafka';
import type { Channel } from './channel.ts';
import { type Address, addressName } from './endpoint.ts';
import { asKafkaError, check, gravest, KafkaError } from './error-codes.ts';
import type { MetadataResponse } from './metadata.ts';
import { supports, unsupported, type Versions } from './versions.ts';

export interface Contact {
  /** A broker that answered at the address which the cluster advertises for it. */
  readonly address: Address;
  readonly versions: Versions;
  readonly metadata: MetadataResponse;
}

export async function versionsOf(channel: Channel, address: Address): Promise<Versions> {
  const versions = await channel.send(address, apiVersionsV3.api, 'millrace', '1');
  if (versions.errorCode === UNSUPPORTED_VERSION) throw unsupported(apiVersionsV3.api);
  check(versions.errorCode);
  return versions;
}

const UNSUPPORTED_VERSION = 35;

/** One attempt to reach the cluster, which tells apart the ways in which its address or security can be wrong. */
export async function firstContact(channel: Channel, bootstrap: readonly Address[], sasl: boolean): Promise<Contact> {
  const contact = await firstOf(bootstrap, async (address) => {
    const versions = await versionsOf(channel, address);
    if (!supports(versions, metadataV12.api)) throw unsupported(metadataV12.api);
    const metadata = await channel.send(address, metadataV12.api, [], false, false).catch((error: KafkaError) => {
      if (sasl || error.code !== 'broker-unreachable') throw error;
      // A SASL listener tells anyone its versions, and hangs up at any other request. So may a broker that is stopping.
      throw new KafkaError('configure', 'sasl-required', `Kafka at ${addressName(address)} expects a SASL login.`, {
        next: 'Give a SASL mechanism with its user name and password, or its token.',
        again: 'later',
      });
    });
    return { address, versions, metadata };
  });
  const { brokers } = contact.metadata;
  if (brokers.length === 0 || brokers.some((broker) => addressName(broker) === addressName(contact.address))) {
    return contact;
  }
  try {
    const address = await firstOf<Address>(brokers.slice(0, 5), (node) => versionsOf(channel, node).then(() => node));
    return { ...contact, address };
  } catch (thrown) {
    const cause = asKafkaError(thrown);
    if (cause.code !== 'broker-unreachable') throw cause;
    const advertised = brokers.map(addressName).join(', ');
    const problem = `Kafka at ${addressName(contact.address)} sends clients on to ${advertised}, which cannot be reached.`;
    throw new KafkaError('configure', 'advertised-unreachable', problem, {
      next: "Set the brokers' advertised.listeners to addresses that this machine can reach.",
      again: 'later',
      cause,
    });
  }
}

async function firstOf<T>(addresses: readonly Address[], ask: (address: Address) => Promise<T>): Promise<T> {
  try {
    return await Promise.any(addresses.map(ask));
  } catch (thrown) {
    throw gravest((thrown as AggregateError).errors.map(asKafkaError));
  }
}
