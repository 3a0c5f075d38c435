import type { Reader } from '../broker/broker.ts';
import type { InputRecord, TopicPartition } from '../broker/records.ts';
import { deferred } from '../core/deferred.ts';

interface Delivery {
  readonly records: InputRecord[];
  readonly position: number;
}

/** The committed records from offset `from` up to `to`. Nothing more is fetched while the caller works on a batch. */
export async function* readRange(
  reader: Reader,
  partition: TopicPartition,
  from: number,
  to: number,
): AsyncGenerator<InputRecord[]> {
  if (from >= to) return;
  let next = deferred<Delivery | Error>();
  const feed = reader.open(partition, from, {
    records(records, position) {
      feed.pause();
      next.resolve({ records, position });
    },
    error: (error) => next.resolve(error),
  });
  try {
    for (;;) {
      const delivery = await next.promise;
      if (delivery instanceof Error) throw delivery;
      next = deferred();
      yield delivery.records.filter(({ offset }) => offset < to);
      if (delivery.position >= to) return;
      feed.resume();
    }
  } finally {
    feed.close();
  }
}
