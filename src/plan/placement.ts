import type { BrokerNode, PartitionDescription, Placement, TopicDescription } from '../broker/admin.ts';

/** Chooses brokers for replicas, keeping count so that the topics of one plan spread evenly between them. */
export class Placer {
  readonly #brokers: ReadonlyMap<number, BrokerNode>;
  readonly #load = new Map<number, number>();

  constructor(brokers: readonly BrokerNode[], topics: Iterable<TopicDescription>) {
    this.#brokers = new Map(brokers.map((broker) => [broker.id, broker]));
    for (const { partitions } of topics) {
      for (const { replicas } of partitions) for (const id of replicas) this.#count(id, 1);
    }
  }

  /** Where the partitions that do not have `count` replicas should be. No replica that can stay is moved. */
  place(topic: TopicDescription, count: number): Placement[] {
    return topic.partitions.flatMap((state, partition) => {
      if (state.replicas.length === count) return [];
      const replicas = [...state.replicas];
      while (replicas.length < count) this.#add(replicas);
      while (replicas.length > count) this.#drop(replicas, state);
      return [{ topic: topic.name, partition, replicas }];
    });
  }

  #add(replicas: number[]): void {
    const free = [...this.#brokers.keys()].filter((id) => !replicas.includes(id));
    const id = free.reduce((best, next) =>
      (this.#rackMates(next, replicas) - this.#rackMates(best, replicas) || this.#heavier(next, best)) < 0
        ? next
        : best,
    );
    replicas.push(id);
    this.#count(id, 1);
  }

  /** A replica that has fallen behind goes first, and the leader never. */
  #drop(replicas: number[], { leader, inSync }: PartitionDescription): void {
    const behind = (id: number): number => (inSync.includes(id) ? 0 : 1);
    const id = replicas
      .filter((candidate) => candidate !== leader)
      .reduce((worst, next) =>
        (behind(next) - behind(worst) ||
          this.#rackMates(next, replicas) - this.#rackMates(worst, replicas) ||
          this.#heavier(next, worst)) > 0
          ? next
          : worst,
      );
    replicas.splice(replicas.indexOf(id), 1);
    this.#count(id, -1);
  }

  #rackMates(id: number, replicas: readonly number[]): number {
    const rack = this.#brokers.get(id)?.rack;
    return replicas.filter((other) => other !== id && rack && this.#brokers.get(other)?.rack === rack).length;
  }

  #heavier(a: number, b: number): number {
    return (this.#load.get(a) ?? 0) - (this.#load.get(b) ?? 0);
  }

  #count(id: number, by: number): void {
    this.#load.set(id, (this.#load.get(id) ?? 0) + by);
  }
}
