// The one place that decides what each of Kafka's error codes means for the caller (KIP-1050).
import { protocolErrors, protocolErrorsCodesById } from '@platformatic/kafka';
import { BrokerError, type Remedy } from '../broker/errors.ts';
import type { OutputRecord } from '../broker/records.ts';
import type { ErrorContext } from '../core/errors.ts';

// The library throws a TypeError, and loses the response, on a code that is newer than its table.
for (let code = 0; code < 1024; code++) {
  if (code in protocolErrorsCodesById) continue;
  const id = `ERROR_${code}`;
  protocolErrorsCodesById[code] = id;
  protocolErrors[id] = { id, code, canRetry: false, message: 'This error is newer than the client.' };
}

/** Kafka's name for an error code, such as `NOT_COORDINATOR`. */
export function errorName(errorCode: number): string {
  return protocolErrorsCodesById[errorCode] ?? `ERROR_${errorCode}`;
}

/** Whether and when the same request is worth sending again. */
export type Again =
  /** The broker is finishing something that takes about a millisecond. */
  | 'soon'
  /** After a pause and a fresh look at who leads or coordinates. */
  | 'later'
  /** Like `later`, but only for the few seconds in which a new topic can be unknown to a broker. */
  | 'briefly'
  | 'never';

interface KafkaErrorContext extends ErrorContext {
  readonly again?: Again | undefined;
  readonly kafkaName?: string | undefined;
  readonly refused?: readonly OutputRecord[] | undefined;
}

export class KafkaError extends BrokerError {
  readonly again: Again;
  /** Kafka's name for what the broker answered. Undefined when there was no answer. */
  readonly kafkaName: string | undefined;
  readonly #problem: string;

  constructor(remedy: Remedy, code: string, problem: string, context: KafkaErrorContext = {}) {
    super(remedy, code, problem, context);
    this.again = context.again ?? 'never';
    this.kafkaName = context.kafkaName;
    this.#problem = problem;
  }

  /** The same error, naming the records at fault. */
  refusing(refused: readonly OutputRecord[]): KafkaError {
    const { next, cause, again, kafkaName } = this;
    return new KafkaError(this.remedy, this.code, this.#problem, { next, cause, again, kafkaName, refused });
  }
}

/** What a request was about, for the message. */
export interface Subject {
  readonly topic?: string | undefined;
  readonly partition?: number | undefined;
  readonly groupId?: string | undefined;
  readonly transactionalId?: string | undefined;
}

interface Meaning {
  readonly remedy: Remedy;
  readonly code: string;
  readonly again?: Again;
  readonly problem?: (subject: Subject) => string;
  readonly next?: string;
}

const GRANT = 'Have this principal granted access. With a catalog, `millrace acls` lists the rules that it needs.';
const UNAVAILABLE: Meaning = {
  remedy: 'retry',
  code: 'broker-unavailable',
  again: 'later',
  next: 'If this goes on, check the health of the cluster.',
};
const UNEXPECTED: Meaning = { remedy: 'configure', code: 'request-refused', next: "See the broker's log for more." };

const denied = (code: string, resource: (subject: Subject) => string): Meaning => ({
  remedy: 'configure',
  code,
  problem: (subject) => `Kafka denied access to ${resource(subject)}.`,
  next: GRANT,
});
const quoted = (name: string | undefined): string => (name === undefined ? '' : ` "${name}"`);

/** A code that is not listed is `UNAVAILABLE` if Kafka calls it retriable, and `UNEXPECTED` otherwise. */
const MEANINGS: readonly (readonly [names: readonly string[], Meaning])[] = [
  [['BROKER_NOT_AVAILABLE'], UNAVAILABLE],
  [['UNKNOWN_SERVER_ERROR', 'TRANSACTION_ABORTABLE', 'OPERATION_NOT_ATTEMPTED'], { ...UNAVAILABLE, again: 'never' }],
  [
    ['CONCURRENT_TRANSACTIONS', 'UNSTABLE_OFFSET_COMMIT'],
    {
      ...UNAVAILABLE,
      code: 'transaction-pending',
      again: 'soon',
      next: 'If this goes on, have an administrator look for a stuck transaction, with `millrace doctor` or `kafka-transactions list`.',
    },
  ],
  [
    ['NOT_ENOUGH_REPLICAS', 'NOT_ENOUGH_REPLICAS_AFTER_APPEND'],
    { ...UNAVAILABLE, code: 'not-enough-replicas', next: 'Bring back the brokers that hold its replicas.' },
  ],
  [
    ['UNKNOWN_TOPIC_OR_PARTITION'],
    {
      remedy: 'configure',
      code: 'topic-missing',
      again: 'briefly',
      problem: ({ topic, partition }) =>
        `${partition === undefined ? 'The' : `Partition ${partition} of the`} topic${quoted(topic)} does not exist.`,
      next: 'Create it, or check its name.',
    },
  ],
  [['TOPIC_AUTHORIZATION_FAILED'], denied('topic-denied', ({ topic }) => `the topic${quoted(topic)}`)],
  [['GROUP_AUTHORIZATION_FAILED'], denied('group-denied', ({ groupId }) => `the group${quoted(groupId)}`)],
  [
    ['TRANSACTIONAL_ID_AUTHORIZATION_FAILED'],
    denied('transactional-id-denied', ({ transactionalId }) => `the transactional id${quoted(transactionalId)}`),
  ],
  [['CLUSTER_AUTHORIZATION_FAILED'], denied('cluster-denied', () => 'the cluster')],
  [
    ['OFFSET_OUT_OF_RANGE'],
    {
      remedy: 'configure',
      code: 'offset-out-of-range',
      next: 'Retention may have deleted unread records, the log was truncated, or the topic was created again. Choose where to continue.',
    },
  ],
  [
    ['MESSAGE_TOO_LARGE', 'RECORD_LIST_TOO_LARGE'],
    { remedy: 'withhold', code: 'record-too-large', next: "Send less, or raise the topic's max.message.bytes." },
  ],
  [
    ['INVALID_RECORD', 'INVALID_TIMESTAMP'],
    {
      remedy: 'withhold',
      code: 'record-invalid',
      next: "Check the record's key and time against the topic's settings.",
    },
  ],
  [
    ['OFFSET_METADATA_TOO_LARGE', 'INVALID_COMMIT_OFFSET_SIZE'],
    { remedy: 'shorten', code: 'metadata-too-large', next: "Raise the broker's offset.metadata.max.bytes to 4096." },
  ],
  [
    ['ILLEGAL_GENERATION', 'UNKNOWN_MEMBER_ID', 'REBALANCE_IN_PROGRESS', 'FENCED_INSTANCE_ID', 'GROUP_ID_NOT_FOUND'],
    { remedy: 'rejoin', code: 'generation-stale' },
  ],
  [
    // A transaction that timed out looks the same, and under transactions V2 it is an invalid state.
    ['PRODUCER_FENCED', 'INVALID_PRODUCER_EPOCH', 'INVALID_TXN_STATE', 'TRANSACTION_COORDINATOR_FENCED'],
    {
      remedy: 'restore',
      code: 'producer-fenced',
      next: 'Its transaction timed out, or another process uses the same transactional id.',
    },
  ],
  [['INVALID_PRODUCER_ID_MAPPING'], { remedy: 'restore', code: 'producer-expired' }],
  [['OUT_OF_ORDER_SEQUENCE_NUMBER', 'UNKNOWN_PRODUCER_ID'], { remedy: 'restore', code: 'sequence-lost' }],
  [
    ['INVALID_TRANSACTION_TIMEOUT'],
    { ...UNEXPECTED, next: "Keep the transaction time-out within the broker's transaction.max.timeout.ms." },
  ],
  [
    ['INVALID_SESSION_TIMEOUT'],
    {
      ...UNEXPECTED,
      next: "Keep the session time-out between the broker's group.min.session.timeout.ms and its maximum.",
    },
  ],
];
const MEANING_OF = new Map(MEANINGS.flatMap(([names, meaning]) => names.map((name) => [name, meaning] as const)));

function describe({ topic, partition, groupId, transactionalId }: Subject): string {
  if (topic !== undefined) return partition === undefined ? ` for the topic "${topic}"` : ` for ${topic}-${partition}`;
  if (groupId !== undefined) return ` for the group "${groupId}"`;
  return transactionalId === undefined ? '' : ` for the transactional id "${transactionalId}"`;
}

/** The error for a code in a response, or for its name. `detail` is the broker's own message, if it sent one. */
export function kafkaError(error: number | string, subject: Subject = {}, detail?: string | null): KafkaError {
  const kafkaName = typeof error === 'number' ? errorName(error) : error;
  const known = protocolErrors[kafkaName];
  const { remedy, code, again, problem, next } =
    MEANING_OF.get(kafkaName) ?? (known?.canRetry ? UNAVAILABLE : UNEXPECTED);
  const reason = (detail || known?.message || 'no reason given').replace(/\.?$/, '.');
  const message = problem?.(subject) ?? `Kafka answered ${kafkaName}${describe(subject)}: ${reason}`;
  return new KafkaError(remedy, code, message, { again, next, kafkaName });
}

/** Throws unless the code is 0. */
export function check(errorCode: number, subject?: Subject, detail?: string | null): void {
  if (errorCode !== 0) throw kafkaError(errorCode, subject, detail);
}

/** Whatever was thrown inside this layer, as the error that its callers are promised. */
export function asKafkaError(thrown: unknown): KafkaError {
  if (thrown instanceof KafkaError) return thrown;
  const reason = thrown instanceof Error ? thrown.message : String(thrown);
  return new KafkaError('configure', 'protocol-error', `A request or its answer could not be understood: ${reason}`, {
    next: 'Check that the address is that of Apache Kafka 3.6 or later.',
    cause: thrown,
  });
}

export function closedError(): KafkaError {
  return new KafkaError('retry', 'closed', 'The connection to Kafka was closed by this program.');
}

/** The write was sent, and `cause` kept its answer from us. */
export function unknownOutcome(what: string, cause: BrokerError): KafkaError {
  return new KafkaError('unknown-outcome', 'outcome-unknown', `${what} may or may not be stored. ${cause.message}`, {
    cause,
  });
}

const GRAVITY: readonly Remedy[] = [
  'retry',
  'rejoin',
  'shorten',
  'withhold',
  'configure',
  'restore',
  'unknown-outcome',
];

/** Of several errors in one operation, the one to act on, with the refused records of all that are like it. */
export function gravest(errors: readonly KafkaError[]): KafkaError | undefined {
  // An operation that was not attempted only says that its neighbour failed.
  const rank = (error: KafkaError): number =>
    error.kafkaName === 'OPERATION_NOT_ATTEMPTED' ? -1 : GRAVITY.indexOf(error.remedy);
  const [worst] = errors.toSorted((a, b) => rank(b) - rank(a));
  const refused = errors.flatMap((error) => (error.remedy === worst?.remedy ? error.refused : []));
  return refused.length > 0 ? worst?.refusing(refused) : worst;
}
