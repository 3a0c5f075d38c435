import { messageNamed } from '../catalog/lookup.ts';
import type { Message } from '../catalog/model.ts';
import type { Topic } from '../catalog/topic.ts';
import { Envelope, headersByName, headerText } from '../envelope/envelope.ts';
import { readSetback } from '../envelope/setback.ts';
import type { Platform } from '../service/platform.ts';
import { readPayload, writtenVersion } from '../service/reading.ts';
import type { CommittedRecord, MemoryCluster } from './memory/cluster.ts';

/** A committed message, as a test sees it. */
export interface SeenMessage<Body = unknown> {
  readonly name: string;
  /** Undefined where the bytes are not a valid payload. */
  readonly body: Body;
  readonly messageId: string | undefined;
  readonly correlationId: string | undefined;
  readonly causationId: string | undefined;
  /** The client whose topic it is on; else, for an outcome, the caller, and for any other message, the sender. */
  readonly client: string | undefined;
  readonly key: string | undefined;
  readonly headers: Readonly<Record<string, string | undefined>>;
  readonly topic: string;
}

/** A message that a group gave up on. Its `topic` is where it first stood. */
export interface DeadLetter extends SeenMessage {
  readonly group: string;
  readonly attempts: number;
  readonly error: { readonly code: string; readonly message: string };
}

export function messagesOf(platform: Platform, cluster: MemoryCluster, name: string): SeenMessage[] {
  const topics = platform.topology.topicsOf(name).map((topic) => topic.name);
  return cluster
    .committed(topics)
    .map((record) => see(platform, record, record.topic))
    .filter((seen) => seen.name === name);
}

export function deadLettersOf(platform: Platform, cluster: MemoryCluster): DeadLetter[] {
  const topics = platform.topology.topics.filter(({ role }) => role === 'dlq').map(({ name }) => name);
  return cluster.committed(topics).flatMap((record) => {
    const setback = readSetback(record.headers);
    if (!setback?.error) return [];
    const { origin, group, attempts, error } = setback;
    return {
      ...see(platform, record, origin.topic),
      group,
      attempts,
      error: { code: error.code, message: error.message },
    };
  });
}

function see({ topology, payloads }: Platform, record: CommittedRecord, topicName: string): SeenMessage {
  const topic = topology.topic(topicName) as Topic;
  const envelope = new Envelope(record.headers);
  const carried = topic.messages.map((name) => messageNamed(topology.catalog, name));
  const message = carried.find(({ action }) => action === envelope.eventType) ?? (carried[0] as Message);
  const version = writtenVersion(message, topic, envelope);
  const read = (): unknown => {
    try {
      return version && readPayload(payloads, message, version, { record, envelope });
    } catch {
      return undefined;
    }
  };
  const { messageId, correlationId, causationId } = envelope;
  return {
    ...{ name: message.name, body: read(), messageId, correlationId, causationId },
    client: topic.client ?? envelope.replyToClient ?? envelope.clientId,
    key: headerText(record.key),
    headers: { ...headersByName(record.headers) },
    topic: topicName,
  };
}
