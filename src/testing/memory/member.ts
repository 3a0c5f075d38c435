import type { Generation, Group, GroupOptions, OffsetCommit } from '../../broker/group.ts';
import type { TopicPartition } from '../../broker/records.ts';
import { without } from '../../broker/without.ts';
import type { Timer } from '../../core/clock.ts';
import { deferred } from '../../core/deferred.ts';
import type { GroupCoordinator } from './group-coordinator.ts';
import type { Step } from './link.ts';
import { asBrokerError, type Session } from './session.ts';

/**
 * The client's side of a consumer group. It sends no periodic heartbeats, which would make advancing the clock by days
 * slow: it is nudged when there is news, and its session runs out only while its link is silent.
 */
export class MemoryMember implements Group {
  generation: Generation | undefined;
  readonly #session: Session;
  readonly #options: GroupOptions;
  readonly #coordinator: GroupCoordinator;
  #memberId: string | undefined;
  #owned: readonly TopicPartition[] = [];
  #news = deferred();
  #expiry: Timer | undefined;
  #left = false;

  constructor(session: Session, options: GroupOptions) {
    this.#session = session;
    this.#options = options;
    this.#coordinator = session.server.group(options.groupId);
    session.pulseListeners.add(this.#watchSession);
    session.parts.add(this.#depart);
    void this.#run();
  }

  async commit(generation: Generation, offsets: readonly OffsetCommit[]): Promise<void> {
    await this.#session.step({ name: 'commit-offsets' });
    this.#coordinator.check(generation, offsets);
    this.#coordinator.store(offsets);
  }

  async leave(): Promise<void> {
    this.#left = true;
    await this.#session.step({ name: 'leave' }).catch(() => {});
    this.#depart();
  }

  async #run(): Promise<void> {
    while (await this.#step('join')) {
      const memberId = this.#join();
      if (memberId === undefined) continue;
      await this.#until(() => !this.#coordinator.keepsWaiting(memberId));
      if (!(await this.#step('sync'))) return;
      const synced = this.#coordinator.sync(memberId);
      if (!synced) continue;

      const gone = without(this.#owned, synced.partitions);
      const added = without(synced.partitions, this.#owned);
      this.generation = synced.generation;
      this.#owned = synced.partitions;
      this.#options.listener.assigned(added);
      if (gone.length > 0 && !this.#left) await this.#revoke(gone, memberId);
      else await this.#heartbeatUntil(() => this.#coordinator.rebalancing || !this.#coordinator.knows(memberId));
    }
  }

  /** Undefined if it turns out to have been expelled. */
  #join(): string | undefined {
    if (this.#memberId !== undefined && !this.#coordinator.knows(this.#memberId)) {
      const wasMember = this.generation !== undefined;
      this.#memberId = this.generation = undefined;
      this.#owned = [];
      if (wasMember) this.#options.listener.lost();
      return undefined;
    }
    const { topics } = this.#options;
    this.#memberId ??= this.#session.server.newMemberId();
    const generationId = this.generation?.generationId ?? -1;
    this.#coordinator.join({ memberId: this.#memberId, topics, owned: this.#owned, generationId }, this.#nudge);
    this.#watchSession();
    return this.#memberId;
  }

  /** Heartbeats go on meanwhile, so an expulsion cuts the wait short. */
  async #revoke(partitions: readonly TopicPartition[], memberId: string): Promise<void> {
    const revoked = this.#options.listener.revoke(partitions);
    let done = false;
    const expelled = this.#until(() => done || !this.#coordinator.knows(memberId));
    await this.#session.wait(Promise.race([revoked, expelled])).catch((error: unknown) => this.#report(error));
    done = true;
    this.#nudge();
  }

  async #heartbeatUntil(news: () => boolean): Promise<void> {
    await this.#until(news);
    await this.#step('heartbeat');
  }

  /** Repeats a step until it succeeds. False once the member has left. */
  async #step(name: Extract<Step['name'], 'join' | 'sync' | 'heartbeat'>): Promise<boolean> {
    while (!this.#left) {
      try {
        await this.#session.step({ name });
        break;
      } catch (error) {
        this.#report(error);
        await this.#session.backOff();
      }
    }
    return !this.#left;
  }

  #report(error: unknown): void {
    if (!this.#left) this.#options.listener.error(asBrokerError(error));
  }

  async #until(condition: () => boolean): Promise<void> {
    while (!this.#left && !condition()) await this.#news.promise;
  }

  readonly #nudge = (): void => {
    this.#news.resolve();
    this.#news = deferred();
  };

  readonly #watchSession = (): void => {
    const memberId = this.#memberId;
    this.#expiry?.cancel();
    if (this.#session.beating || memberId === undefined) return;
    const { clock } = this.#session.server;
    this.#expiry = clock.after(this.#options.sessionTimeout, () => this.#coordinator.remove(memberId));
  };

  readonly #depart = (): void => {
    this.#left = true;
    this.generation = undefined;
    this.#session.parts.delete(this.#depart);
    this.#session.pulseListeners.delete(this.#watchSession);
    if (this.#memberId !== undefined && this.#session.beating) this.#coordinator.remove(this.#memberId);
  };
}
