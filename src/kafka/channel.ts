import './node20.ts';
import { setMaxListeners } from 'node:events';
import { type API, Connection, ResponseError } from '@platformatic/kafka';
import { sleep, systemClock } from '../core/clock.ts';
import { connectionError } from './connection-errors.ts';
import { type Address, addressName, type Security } from './endpoint.ts';
import { closedError } from './error-codes.ts';
import { retry } from './retry.ts';

export interface ChannelOptions {
  readonly clientId: string;
  /** Milliseconds without an answer after which a connection is given up, with every request on it. Default 15 s. */
  readonly requestTimeout?: number | undefined;
  readonly connectTimeout?: number | undefined;
}

interface Link {
  readonly connection: Connection;
  /** Connected, and not throttled. Every request waits on this, which keeps them in order. */
  ready: Promise<unknown>;
  /** What the socket reported; a request only hears that the connection closed. */
  failure?: unknown;
}

/**
 * At most one connection to each broker, made when it is first needed and again after it fails. A broker answers a
 * connection's requests one at a time, so whatever waits (a fetch, a join) or must not wait has a channel of its own.
 */
export class Channel {
  /** How many requests got no answer. Such a request may still reach the broker at any later time. */
  unanswered = 0;
  readonly #options: ChannelOptions;
  readonly #security: Security;
  readonly #links = new Map<string, Link>();
  readonly #closing = new AbortController();

  constructor(options: ChannelOptions, security: Security) {
    this.#options = options;
    this.#security = security;
    setMaxListeners(0, this.signal);
  }

  /** Aborts when the channel is closed. */
  get signal(): AbortSignal {
    return this.#closing.signal;
  }

  /** Sends one request, once. Error codes in the response are the caller's to check: it rejects only for want of one. */
  async send<Args extends unknown[], Response>(
    address: Address,
    api: API<Args, Response>,
    ...args: NoInfer<Args>
  ): Promise<Response> {
    if (this.signal.aborted) throw closedError();
    const link = this.#links.get(addressName(address)) ?? this.#connect(address);
    let sent = false;
    let response: Response;
    try {
      await link.ready;
      sent = true;
      response = await api.async(link.connection, ...args);
    } catch (error) {
      if (!sent || !(error instanceof ResponseError)) {
        if (sent) this.unanswered++;
        this.#drop(address, link);
        throw this.signal.aborted ? closedError() : connectionError([error, link.failure], address, this.#security);
      }
      response = error.response as Response;
    }
    const throttle = (response as { throttleTimeMs?: number }).throttleTimeMs ?? 0;
    // The broker reads nothing from this connection meanwhile (KIP-219), so a request sent now could time out.
    if (throttle > 0) link.ready = Promise.all([link.ready, sleep(systemClock, throttle, this.signal)]);
    return response;
  }

  /** Repeats `attempt` while its errors may pass, for `patience` milliseconds or until the channel closes. */
  retry<T>(attempt: () => Promise<T>, patience?: number): Promise<T> {
    return retry(attempt, this.signal, patience);
  }

  /** Fails the requests under way. The next one connects anew. */
  disconnect(): void {
    for (const { connection } of this.#links.values()) destroy(connection);
    this.#links.clear();
  }

  close(): void {
    this.#closing.abort();
    this.disconnect();
  }

  #connect(address: Address): Link {
    const { clientId, requestTimeout = 15_000, connectTimeout = 5_000 } = this.#options;
    const connection = new Connection(clientId, {
      ...this.#security,
      requestTimeout,
      connectTimeout,
      keepAlive: { initialDelay: 30_000 },
    });
    const link: Link = { connection, ready: (async () => connection.connect(address.host, address.port))() };
    connection.on('error', (error) => {
      link.failure ??= error;
      // Later, because the library is still handing this error to the requests that wait for the connection.
      queueMicrotask(() => this.#drop(address, link));
    });
    connection.on('close', () => this.#drop(address, link));
    this.#links.set(addressName(address), link);
    return link;
  }

  #drop(address: Address, link: Link): void {
    if (this.#links.get(addressName(address)) !== link) return;
    this.#links.delete(addressName(address));
    destroy(link.connection);
  }
}

function destroy(connection: Connection): void {
  // `close` stops the library's timers, but it waits for unsent bytes and leaves a failed connection's socket open.
  connection.close(() => {});
  connection.socket?.on('error', () => {}).destroy();
}
