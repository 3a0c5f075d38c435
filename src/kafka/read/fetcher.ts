import type { Channel } from '../channel.ts';
import { asKafkaError, errorName, kafkaError } from '../error-codes.ts';
import type { Node } from '../metadata.ts';
import type { Position } from './chunk.ts';
import type { Feed } from './feed.ts';
import { type Fetched, type FetchResponse, fetch, partitionKey, type Want } from './fetch-request.ts';
import { FetchSession } from './fetch-session.ts';
import { FULL_SHARE, type ReadAhead } from './read-ahead.ts';
import { LOOK_EVERY, Saturation } from './saturation.ts';

/** A fetch under way cannot be changed or called back, so a reader has two connections to each broker. */
export interface Lanes {
  /** One long poll, in a fetch session, for all feeds that are caught up. */
  readonly watching: Channel;
  /** Short fetches for the others: those that are new or behind, and those that the long poll left without. */
  readonly hurrying: Channel;
}

/** Milliseconds for which the broker holds a fetch that finds nothing. */
const LONG_WAIT = 500;
const SHORT_WAIT = 10;
/** Before Kafka 3.8, a broker gives up reading from tiered storage when the fetch's wait ends (KIP-1018). */
const REMOTE_WAIT = 8_000;
const LONGEST_HOLD = 3 * SHORT_WAIT;

/** One fetch's feeds by `partitionKey`. A request can name a partition once; feeds at the same position share it. */
type Round = Map<string, { readonly feed: Feed; readonly from: Position }[]>;

/** Fetches for the feeds whose partitions one broker leads. */
export class Fetcher {
  /** The longest unserved first. A broker fills its response in the order of the request. */
  readonly feeds = new Set<Feed>();
  node: Node;
  readonly #lanes: Lanes;
  readonly #readAhead: ReadAhead;
  readonly #session = new FetchSession();
  readonly #saturation = new Saturation();
  /** Set while feeds that are behind wait for the process to catch up with what it has. */
  #nextLook: NodeJS.Timeout | undefined;
  #isWatching = false;
  #isHurrying = false;
  #isDue = false;
  /** The short fetch under way has feeds that belong in the long poll. */
  #hasStrays = false;
  /** Set while the next long poll waits for them. */
  #hold: NodeJS.Timeout | undefined;
  #heldAt = Number.NEGATIVE_INFINITY;

  constructor(node: Node, lanes: Lanes, readAhead: ReadAhead) {
    this.node = node;
    this.#lanes = lanes;
    this.#readAhead = readAhead;
  }

  /** Fetches for whoever wants it, once the code now running has had its say. */
  wake(): void {
    if (this.#isDue) return;
    this.#isDue = true;
    queueMicrotask(() => {
      this.#isDue = false;
      if (!this.#isWatching && !this.#hold) void this.#watch();
      if (!this.#isHurrying) void this.#hurry();
    });
  }

  async #watch(): Promise<void> {
    const round = this.#gather(({ isCaughtUp }) => isCaughtUp);
    if (round.size === 0) return;
    this.#isWatching = true;
    const mayReadRemotely = [...round.values()].some(([first]) => first?.feed.isUnserved);
    const request = this.#session.request(wantsOf(round, FULL_SHARE), mayReadRemotely ? REMOTE_WAIT : LONG_WAIT);
    const outcome = await this.#lanes.watching.send(this.node, fetch, request).catch(asKafkaError);
    this.#session.answered(outcome instanceof Error ? undefined : outcome);
    this.#isWatching = false;
    this.#holdForStrays();
    this.#finish(round, outcome);
  }

  /** Unless a long poll now and then waits for the short fetch to end, that one's feeds are polled for ever. */
  #holdForStrays(): void {
    if (!this.#hasStrays || performance.now() - this.#heldAt < LONG_WAIT) return;
    this.#heldAt = performance.now();
    this.#hold = setTimeout(() => this.#endHold(), LONGEST_HOLD).unref();
  }

  #endHold(): void {
    clearTimeout(this.#hold);
    this.#hold = undefined;
    this.wake();
  }

  async #hurry(): Promise<void> {
    const isSaturated = this.#saturation.holdsBack(this.feeds);
    if (isSaturated) this.#nextLook ??= setTimeout(() => this.#lookAgain(), LOOK_EVERY);
    const round = this.#gather(({ isBehind }) => !(isSaturated && isBehind));
    if (round.size === 0) return;
    this.#isHurrying = true;
    this.#hasStrays = [...round.values()].some(([first]) => first?.feed.isCaughtUp);
    const wants = [...wantsOf(round, this.#readAhead.share(round.size)).values()];
    const request = { wait: SHORT_WAIT, sessionId: 0, sessionEpoch: -1, wants, forgotten: [] };
    const outcome = await this.#lanes.hurrying.send(this.node, fetch, request).catch(asKafkaError);
    this.#isHurrying = this.#hasStrays = false;
    this.#endHold();
    this.#finish(round, outcome);
  }

  #lookAgain(): void {
    this.#nextLook = undefined;
    this.wake();
  }

  #gather(isChosen: (feed: Feed) => boolean): Round {
    const round: Round = new Map();
    for (const feed of this.feeds) {
      if (!feed.wantsFetch || !isChosen(feed)) continue;
      const [key, from] = [partitionKey(feed), feed.next];
      const sharers = round.get(key);
      const taken = sharers?.[0]?.from ?? from;
      if (taken.offset !== from.offset || taken.lastEpoch !== from.lastEpoch) continue;
      if (sharers) sharers.push({ feed, from });
      else round.set(key, [{ feed, from }]);
      feed.isFetching = true;
    }
    return round;
  }

  #finish(round: Round, outcome: FetchResponse | Error): void {
    this.wake();
    for (const sharers of round.values()) for (const { feed } of sharers) feed.fetchEnded();
    const answers = new Map<string, Fetched>();
    let error = outcome instanceof Error ? asKafkaError(outcome) : undefined;
    if (!(outcome instanceof Error)) {
      // The broker has dropped the session, and the next fetch starts another.
      if (errorName(outcome.errorCode).includes('FETCH_SESSION')) return;
      if (outcome.errorCode !== 0) error = kafkaError(outcome.errorCode);
      for (const fetched of outcome.partitions) answers.set(partitionKey(fetched), fetched);
    }
    const responseBytes = [...answers.values()].reduce((sum, { bytes }) => sum + bytes.length, 0);
    for (const [name, sharers] of round) {
      const fetched = answers.get(name);
      for (const { feed, from } of sharers) {
        if (feed.next !== from || !this.feeds.has(feed)) continue;
        if (fetched && (fetched.bytes.length > 0 || responseBytes === 0)) this.#sendToBack(feed);
        if (error) feed.fail(error);
        else feed.receive(fetched, responseBytes);
      }
    }
  }

  #sendToBack(feed: Feed): void {
    this.feeds.delete(feed);
    this.feeds.add(feed);
  }
}

function wantsOf(round: Round, share: number): Map<string, Want> {
  const wants = new Map<string, Want>();
  for (const [name, [first]] of round) {
    if (!first) continue;
    const { topicId, partition, leaderEpoch, batchBytes } = first.feed;
    const { offset, lastEpoch } = first.from;
    wants.set(name, {
      topicId,
      partition,
      offset,
      leaderEpoch,
      lastEpoch,
      maxBytes: Math.max(share, batchBytes),
    });
  }
  return wants;
}
