import { resolveRegistry } from '../../catalog/connection.ts';
import type { Topology } from '../../catalog/topology.ts';
import { Envelope } from '../../envelope/envelope.ts';
import type { Deployment } from '../../operations/deployment.ts';
import { Payloads } from '../../service/payloads.ts';
import { readPayload, unknownVersion, writtenVersion } from '../../service/reading.ts';

/** The registry's settings are read at the first framed payload, so that `lag` and `pause` need none of them. */
export function decoderOf({ catalog, environment }: Topology): Deployment['decode'] {
  const bare = new Payloads(undefined);
  let framed: Payloads | undefined;
  return (message, topic, record) => {
    const envelope = new Envelope(record.headers);
    const version = writtenVersion(message, topic, envelope);
    if (!version) throw unknownVersion(message, topic, envelope.version);
    if (message.framing === 'bare') return readPayload(bare, message, version, { record, envelope });
    framed ??= new Payloads(resolveRegistry(catalog, environment.name));
    return readPayload(framed, message, version, { record, envelope });
  };
}
