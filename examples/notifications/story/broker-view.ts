// What millrace never shows, asked of the broker directly. It takes the first broker to be the only one.
import { type Callback, Connection, fetchV12, listTransactionsV0 } from '@platformatic/kafka';

const READ_UNCOMMITTED = 0;
const MOST_BYTES = 50_000_000;

/** With callbacks, because that library's promises need a newer Node than millrace does. */
function ask<Answer>(
  bootstrap: string,
  send: (connection: Connection, done: Callback<Answer>) => void,
): Promise<Answer> {
  const [host = '', port] = bootstrap.split(/[:,]/);
  const connection = new Connection('notifications-example');
  return new Promise<Answer>((resolve, reject) => {
    const done: Callback<Answer> = (error, answer) => (error ? reject(error) : resolve(answer as Answer));
    connection
      .on('error', reject)
      .connect(host, Number(port), (error) => (error ? reject(error) : send(connection, done)));
  }).finally(() => connection.close(() => {}));
}

/** Every value in the log of a topic's first partition, those of aborted transactions included. */
export async function rawLog(bootstrap: string, topic: string): Promise<string[]> {
  const from = { partition: 0, fetchOffset: 0n, currentLeaderEpoch: -1, lastFetchedEpoch: -1 };
  const topics = [{ topicId: topic, partitions: [{ ...from, partitionMaxBytes: MOST_BYTES }] }];
  const answer = await ask<fetchV12.FetchResponse>(bootstrap, (connection, done) =>
    fetchV12.api(connection, 0, 0, MOST_BYTES, READ_UNCOMMITTED, 0, -1, topics, [], '', done),
  );
  const batches = answer.responses[0]?.partitions[0]?.records ?? [];
  return batches.flatMap(({ records }) => records.map(({ value }) => String(value)));
}

/** The transactional ids that the broker remembers. */
export async function transactionalIds(bootstrap: string): Promise<string[]> {
  const answer = await ask<listTransactionsV0.ListTransactionsResponse>(bootstrap, (connection, done) =>
    listTransactionsV0.api(connection, [], [], -1n, null, done),
  );
  return answer.transactionStates.map(({ transactionalId }) => transactionalId);
}
