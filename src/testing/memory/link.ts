import type { Progress } from '../../broker/broker.ts';
import type { OutputRecord, TopicPartition } from '../../broker/records.ts';

/** One exchange with the cluster. A transaction is `produce` for each partition, then the next three. */
export type Step =
  | { readonly name: 'produce'; readonly partition: TopicPartition; readonly records: readonly OutputRecord[] }
  | { readonly name: 'send-offsets'; readonly progress: Progress }
  | { readonly name: 'end-transaction' }
  /** The write or commit has taken effect, and its answer is on the way back. */
  | { readonly name: 'acknowledge' }
  | { readonly name: 'deliver'; readonly partition: TopicPartition }
  | { readonly name: 'metadata' | 'list-offsets' | 'fetch-offsets' | 'init-producer' }
  | { readonly name: 'join' | 'sync' | 'heartbeat' | 'commit-offsets' | 'leave' };

/** What lies between a client and the in-memory cluster. Without one, nothing goes wrong there. */
export interface Link {
  /** The step takes effect when this resolves, and fails if it rejects. */
  before(step: Step): Promise<void>;
  /** Told when the client's heartbeats stop, and when they come through again. */
  onPulse(listener: (beating: boolean) => void): void;
}
