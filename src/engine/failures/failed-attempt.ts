import type { BrokerError } from '../../broker/errors.ts';
import type { OutputRecord } from '../../broker/records.ts';
import type { Header } from '../../core/bytes.ts';
import { RUNBOOK } from '../../core/runbook.ts';
import { headersByName } from '../../envelope/envelope.ts';
import { HEADER, IDENTITY_HEADER } from '../../envelope/headers.ts';
import { decryptLastError, encryptLastError } from '../../envelope/last-error.ts';
import {
  type ErrorReport,
  originalHeaders,
  type RetryHeaders,
  readRetryHeaders,
  shorten,
  summaryOf,
  withRetryHeaders,
} from '../../envelope/retry-headers.ts';
import type { Assignment } from '../api/assignment.ts';
import type { Environment } from '../api/environment.ts';
import type { Ending } from '../api/observer.ts';
import type { Delivery, FailureBody } from '../api/source.ts';
import { footprint } from '../support/memory.ts';
import type { TaskAttempt } from '../task/attempt.ts';
import type { Result, Task } from '../task/task.ts';
import { waitForRedrive } from './request-failed.ts';
import { endlessRetryDelay, INTERNAL_ERROR, InvalidInput, judge, reportOf } from './verdict.ts';

/** What a record takes along to a retry or dead-letter topic. */
interface FailureDetails {
  readonly attempts: number;
  readonly error: ErrorReport | undefined;
  readonly traceparent?: string | undefined;
}

const LONGEST_ANSWER = 4096;
/** What a letter that refers to its record keeps of its headers, so that `dlq list` and `trace` find it. */
const STANDARD_HEADERS: ReadonlySet<string> = new Set([...Object.values(HEADER), IDENTITY_HEADER.reused]);
const LONGEST_HEADER = 300;

/** For a retry record that a newer release wrote. It becomes a dead letter, which that release can redrive. */
export function tooNew(): InvalidInput {
  return new InvalidInput('format-too-new', 'A newer version of millrace wrote this retry. Upgrade, then redrive it.');
}

/** Carries out the verdict on a failed attempt. */
export function handleFailure(attempt: TaskAttempt, thrown: unknown, environment: Environment): Ending {
  const { task, number, traceparent } = attempt;
  const { route } = task;
  const { clock, logger, random } = environment;
  const wait = waitForRedrive(task, thrown);
  if (wait !== undefined) {
    const error = reportOf(thrown);
    logger.warn({ ...describe(task, number, error), delay: wait }, 'A redriven message waits for another dead letter');
    task.write(moveToRetry(task, clock.now() + wait, { attempts: 0, error, traceparent }));
    return 'retried';
  }
  const circumstances = { attempt: number, rule: route.retry, isCommand: route.failed !== undefined, random };
  const verdict = judge(thrown, circumstances);
  switch (verdict.kind) {
    case 'wait':
      noteError(task, reportOf(thrown));
      task.putBack();
      return 'unavailable';
    case 'answer':
      try {
        task.write({ kind: 'handled', task, outputs: answerOf(task, verdict.answer) });
        return 'failed';
      } catch (unwritable) {
        task.write(giveUp(task, INTERNAL_ERROR, { attempts: number, error: reportOf(unwritable), traceparent }));
        return 'dead-lettered';
      }
    case 'retry': {
      const { delay, error } = verdict;
      const fields = { ...describe(task, number, error), delay };
      const warn = (): void => logger.warn(fields, 'A message failed, and will be tried again');
      if (task.retriesInPlace) {
        warn();
        noteError(task, error);
        task.retryInPlace(clock.now() + delay);
      } else {
        const retry = moveToRetry(task, clock.now() + delay, { attempts: number, error, traceparent });
        task.write({ ...retry, onCommit: warn });
      }
      return 'retried';
    }
    case 'give-up':
      if (task.source.deadLetterTopic === undefined) {
        retryWithoutEnd(task, verdict.error, endlessRetryDelay(thrown, circumstances), environment);
        return 'retried';
      }
      task.write(giveUp(task, verdict.answer, { attempts: number, error: verdict.error, traceparent }));
      return 'dead-lettered';
  }
}

/** In place of a dead letter, where there is no topic for one. The record holds up its key until a person acts. */
export function retryWithoutEnd(task: Task, error: ErrorReport, delay: number, { clock, logger }: Environment): void {
  logger.error(
    { ...describe(task, task.failedAttempts + 1, error), delay, runbook: RUNBOOK.stuckPartition },
    'A record keeps failing, and holds up its key. There is no dead-letter topic, so it will be tried again',
  );
  noteError(task, error);
  task.retryInPlace(clock.now() + delay);
}

function noteError(task: Task, error: ErrorReport): void {
  task.lastError = encryptLastError(summaryOf(error), task.record);
}

/** The record's original bytes as a dead letter, and `failed` for its caller. */
export function giveUp(task: Task, answer: FailureBody, details: FailureDetails): Result {
  const original = originalOf(task);
  const letter = copyOf(original, original.source.deadLetterTopic as string, undefined, undefined, details);
  const failed = answerOf(task, answer).map((record) => ({
    ...record,
    headers: [...record.headers, [IDENTITY_HEADER.notHandled, answer.code] as const],
  }));
  return deadLetter(task, letter, failed);
}

/** The dead letter of a record that an operator has skipped. Its caller learns neither who did that nor why. */
export function skipped(task: Task, message: string, lastError: string | undefined): Result {
  const earlier = task.retryHeaders?.error;
  const cause = decryptLastError(lastError, task.record) ?? (earlier && summaryOf(earlier));
  const error = { code: 'skipped', message, detail: cause && `Its last error was ${cause}` };
  return giveUp(
    task,
    { code: error.code, message: 'An operator skipped it.' },
    { attempts: task.failedAttempts, error },
  );
}

/**
 * Keeps a waiting record that retention is about to delete. One from a retry topic is written there again, with its
 * attempts and its due time. A main topic has other readers, so its record becomes the dead letter `expired`.
 */
export function saveFromRetention(task: Task): Result {
  const { retryHeaders, entry, failedAttempts: attempts } = task;
  if (task.isOnRetryTopic) {
    const { topic, partition } = task.place;
    const copy = copyOf(task, topic, partition, entry.due || retryHeaders?.retryAt, {
      attempts,
      error: retryHeaders?.error,
    });
    return { kind: 'retry', task, outputs: [copy] };
  }
  const answer = { code: 'expired', message: 'It waited until its topic’s retention was about to delete it.' };
  return giveUp(task, answer, { attempts, error: { ...answer, detail: undefined } });
}

/** The dead letter for the offsets from `from` up to, but not including, `to`, which retention deleted unhandled. */
export function retentionPassed({ group, source, place }: Assignment, from: number, to: number): OutputRecord[] {
  const lastOffset = to - 1;
  const offsets = from === lastOffset ? `offset ${from}` : `offsets ${from} to ${lastOffset}`;
  const message = `Retention deleted ${offsets} of partition ${place.partition} before the group had finished there.`;
  const error = { code: 'retention-passed', message, detail: undefined };
  const origin = { topic: place.topic, partition: place.partition, offset: from };
  const headers = withRetryHeaders([], { origin, lastOffset, group, attempts: 0, retryAt: undefined, error });
  return [{ topic: source.deadLetterTopic as string, key: null, value: null, headers }];
}

/**
 * What to write in place of a result of which the broker refuses a part, or undefined if nothing will do. None of a
 * refused result is written: an input's outputs are visible together or not at all.
 */
export function withhold(
  result: Result,
  refused: ReadonlySet<OutputRecord>,
  refusal: BrokerError,
  { logger }: Environment,
): Result | undefined {
  const { kind, task, outputs } = result;
  if (kind === 'accepted') return { kind, task, outputs: [] };
  if (kind === 'dead-letter') {
    const [letter, ...answer] = outputs as [OutputRecord, ...OutputRecord[]];
    // `failed` repeats the command's key and ids. If those make it unwritable, the letter must still get through.
    if (!refused.has(letter)) return deadLetter(task, letter, []);
    const reference = referenceTo(originalOf(task), letter);
    const helps = refusal.code === 'record-too-large' && footprint(reference) < footprint(letter);
    return helps ? deadLetter(task, reference, answer) : undefined;
  }
  const cause = kind === 'retry' ? readRetryHeaders(outputs[0]?.headers ?? [])?.error : undefined;
  const detail = cause && `It was to be tried again after ${cause.code}: ${cause.detail ?? cause.message}`;
  const error = { code: 'output-refused', message: refusal.message, detail };
  const attempts = task.failedAttempts + 1;
  if (task.source.deadLetterTopic !== undefined) return giveUp(task, INTERNAL_ERROR, { attempts, error });
  logger.error(
    { ...describe(task, attempts, error), runbook: RUNBOOK.stuckPartition },
    'Kafka refuses an output of this record. There is no dead-letter topic, so its partition waits',
  );
  return undefined;
}

/** The dead letter of a record whose new state the broker refuses. */
export function withholdRefusedState(task: Task, refusal: BrokerError): Result {
  const code = refusal.code === 'record-too-large' ? 'state-too-large' : 'output-refused';
  const message = `Kafka refuses the new state, so the old state stays. ${refusal.message}`;
  return giveUp(task, INTERNAL_ERROR, {
    attempts: task.failedAttempts + 1,
    error: { code, message, detail: undefined },
  });
}

export function answerOf(delivery: Delivery, answer: FailureBody): readonly OutputRecord[] {
  return delivery.route.failed?.(delivery, { ...answer, message: shorten(answer.message, LONGEST_ANSWER) }) ?? [];
}

/** The log and the metrics hear of it once it has committed. */
function deadLetter(task: Task, letter: OutputRecord, answer: readonly OutputRecord[]): Result {
  const { attempts, error, reference } = readRetryHeaders(letter.headers) as RetryHeaders;
  const fields = { ...describe(task, attempts, error as ErrorReport), deadLetters: letter.topic };
  const onCommit = ({ logger, observer }: Environment): void => {
    observer?.gaveUp?.(task);
    const note = reference ? '. It is too large to copy, so the letter only refers to its record' : '';
    logger.error({ ...fields, runbook: RUNBOOK.deadLetters }, `A message became a dead letter${note}`);
  };
  return { kind: 'dead-letter', task, outputs: [letter, ...answer], onCommit };
}

/** The same letter without the record's key, value and own headers, any of which may be what is too large. */
function referenceTo({ place, record }: Delivery, letter: OutputRecord): OutputRecord {
  const reference = { ...place, offset: record.offset, timestamp: record.timestamp };
  const standard = Object.entries(headersByName(letter.headers))
    .filter(([name]) => STANDARD_HEADERS.has(name))
    .map(([name, text]): Header => [name, shorten(text, LONGEST_HEADER)]);
  const headers = withRetryHeaders(standard, { ...(readRetryHeaders(letter.headers) as RetryHeaders), reference });
  return { topic: letter.topic, key: null, value: null, headers };
}

function moveToRetry(task: Task, retryAt: number, details: FailureDetails): Result {
  const { source, retryPartition } = task;
  return {
    kind: 'retry',
    task,
    outputs: [copyOf(task, source.retryTopic as string, retryPartition, retryAt, details)],
  };
}

function originalOf(task: Task): Delivery {
  return task.source.originalOf?.(task) ?? task;
}

function copyOf(
  task: Delivery,
  topic: string,
  partition: number | undefined,
  retryAt: number | undefined,
  { attempts, error, traceparent }: FailureDetails,
): OutputRecord {
  const { record, envelope } = task;
  const { group, place } = task;
  const origin = task.retryHeaders?.origin ?? { topic: place.topic, partition: place.partition, offset: record.offset };
  const { newerFormat, replay } = task.retryHeaders ?? {};
  const originTimestamp = task.retryHeaders ? task.retryHeaders.originTimestamp : record.timestamp;
  const retryHeaders = { origin, originTimestamp, group, attempts, retryAt, error, newerFormat, replay };
  if (task.source.ignoresHeaders) {
    const own = task.retryHeaders ? originalHeaders(record.headers) : record.headers;
    const headers = withRetryHeaders(own, { ...retryHeaders, isAppended: true });
    return { topic, partition, key: record.key, value: record.value, headers };
  }
  const headers = withRetryHeaders(record.headers, retryHeaders);
  // An id derived from the position would change with the position, and a trace begun here would end here.
  if (envelope.messageId === undefined) headers.push([HEADER.messageId, task.messageId]);
  if (envelope.traceparent === undefined && traceparent) headers.push([HEADER.traceparent, traceparent]);
  if (envelope.reusesId && envelope.reused) headers.push([IDENTITY_HEADER.reused, envelope.reused]);
  return { topic, partition, key: record.key, value: record.value, headers };
}

function describe(task: Task, attempt: number, error: ErrorReport): Record<string, unknown> {
  const { group, place } = task;
  return {
    name: task.route.name,
    messageId: task.messageId,
    correlationId: task.envelope.correlationId ?? task.messageId,
    client: task.client,
    group,
    ...place,
    offset: task.record.offset,
    attempt,
    code: error.code,
    error: shorten(error.message, 1024),
  };
}
