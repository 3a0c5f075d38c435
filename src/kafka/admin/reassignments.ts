import { alterPartitionReassignmentsV0, listPartitionReassignmentsV0 } from '@platformatic/kafka';
import type { Placement, Refusals } from '../../broker/admin.ts';
import { partitionName, type TopicPartition } from '../../broker/records.ts';
import { groupBy } from '../../core/group-by.ts';
import { check, errorName, KafkaError } from '../error-codes.ts';
import { type Session, WRITE_TIMEOUT } from './session.ts';

/** A partition without `replicas` has its move called off. */
export function reassign(session: Session, moves: readonly (TopicPartition & Partial<Placement>)[]): Promise<Refusals> {
  return session.write(moves, {
    async send(node, batch) {
      const topics = [...groupBy(batch, ({ topic }) => topic)].map(([name, partitions]) => ({
        name,
        partitions: partitions.map(({ partition, replicas }) => ({
          partitionIndex: partition,
          // The library's type lacks the null that the protocol has.
          replicas: (replicas ?? null) as number[],
        })),
      }));
      const response = await session.channel.send(node, alterPartitionReassignmentsV0.api, WRITE_TIMEOUT, true, topics);
      const answers = new Map(
        response.responses.flatMap(({ name, partitions }) =>
          partitions.map((answer) => [partitionName({ topic: name, partition: answer.partitionIndex }), answer]),
        ),
      );
      return batch.map((move) => (response.errorCode === 0 ? answers.get(partitionName(move)) : response));
    },
  });
}

export function reassignments(session: Session): Promise<Placement[]> {
  return session.channel.retry(async () => {
    const controller = await session.cluster.controller();
    const response = await session.channel.send(controller, listPartitionReassignmentsV0.api, WRITE_TIMEOUT, null);
    if (errorName(response.errorCode) === 'CLUSTER_AUTHORIZATION_FAILED') {
      throw new KafkaError('configure', 'cluster-denied', 'This principal may not describe the cluster.', {
        next: 'Grant it Describe on the cluster.',
      });
    }
    check(response.errorCode, {}, response.errorMessage);
    return response.topics.flatMap(({ name, partitions }) =>
      partitions.map(({ partitionIndex, replicas, removingReplicas }) => ({
        topic: name,
        partition: partitionIndex,
        replicas: replicas.filter((id) => !removingReplicas.includes(id)),
      })),
    );
  });
}
