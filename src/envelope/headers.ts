/** The names of the headers that millrace reads and writes. Their values are UTF-8 text. */
export const HEADER = {
  messageId: 'message-id',
  correlationId: 'correlation-id',
  causationId: 'causation-id',
  createdAt: 'created-at',
  clientId: 'client-id',
  replyToClient: 'reply-to-client',
  contentType: 'content-type',
  version: 'version',
  acceptVersion: 'accept-version',
  eventType: 'event-type',
  command: 'command',
  retryCount: 'retry-count',
  traceparent: 'traceparent',
  tracestate: 'tracestate',
} as const;

/** Headers of retry and dead-letter records. The prefix keeps them apart from the original's, which pass through. */
export const SETBACK_HEADER = {
  /** The version of the record's format. Version 1 has no such header. */
  format: 'millrace-format',
  originTopic: 'millrace-origin-topic',
  originPartition: 'millrace-origin-partition',
  originOffset: 'millrace-origin-offset',
  group: 'millrace-group',
  retryAt: 'millrace-retry-at',
  errorCode: 'millrace-error-code',
  errorMessage: 'millrace-error-message',
  errorDetail: 'millrace-error-detail',
} as const;
