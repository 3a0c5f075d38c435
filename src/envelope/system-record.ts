import { randomUUID } from 'node:crypto';
import type { Header } from '../core/bytes.ts';
import { Envelope, formatTime, parseVersion } from './envelope.ts';
import { HEADER } from './headers.ts';

// Control records and resolved dead letters are events like any other: the `version` header is that of their body.

const MAJOR = 1;

/** A record for one of the two topics that every system has. `chain` ties it to a message. */
export function systemRecord(topic: string, key: string, body: object, now: number, chain?: Header[]) {
  const messageId = randomUUID();
  const headers: Header[] = [
    [HEADER.messageId, messageId],
    ...(chain ?? [[HEADER.correlationId, messageId]]),
    [HEADER.createdAt, formatTime(now)],
    [HEADER.clientId, 'operator'],
    [HEADER.contentType, 'application/json'],
    [HEADER.version, `${MAJOR}.0`],
  ];
  return { topic, key, value: JSON.stringify(body), headers };
}

/** A later revision only adds to the body, and is read. A later major version may mean anything. */
export function isFromNewerRelease(headers: readonly Header[]): boolean {
  return (parseVersion(new Envelope(headers).version ?? '')?.major ?? MAJOR) > MAJOR;
}
