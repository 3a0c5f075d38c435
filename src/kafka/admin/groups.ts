import { consumerGroupDescribeV0, describeGroupsV5, listGroupsV4, offsetFetchV8, Reader } from '@platformatic/kafka';
import type { GroupDescription, GroupListing, GroupMember } from '../../broker/admin.ts';
import type { OffsetCommit } from '../../broker/group.ts';
import { check, errorName } from '../error-codes.ts';
import { versionsOf } from '../first-contact.ts';
import type { Node } from '../metadata.ts';
import { supports } from '../versions.ts';
import { batches, type Session } from './session.ts';
import { type ShareGroup, shareGroupDescribe } from './share-group-request.ts';

type ModernGroup = consumerGroupDescribeV0.ConsumerGroupDescribeResponse['groups'][number] | ShareGroup;

const ABSENT = ['GROUP_ID_NOT_FOUND', 'UNSUPPORTED_VERSION'];

export async function listGroups(session: Session): Promise<GroupListing[]> {
  const listed = await session.askEvery(async (node) => {
    const { errorCode, groups } = await session.channel.send(node, listGroupsV4.api, [], []);
    check(errorCode);
    return groups.map(({ groupId: id, groupState: state, protocolType }) => ({ id, state, protocolType }));
  });
  return [...new Map(listed.map((group) => [group.id, group])).values()].sort((a, b) => (a.id < b.id ? -1 : 1));
}

/** Asks each group's coordinator, a bounded number of groups at a time. */
async function askCoordinators<T>(
  { channel, cluster }: Session,
  groupIds: readonly string[],
  ask: (coordinator: Node, groupId: string) => Promise<T | undefined>,
): Promise<Map<string, T>> {
  const found = new Map<string, T>();
  for (const batch of batches(groupIds, 50)) {
    const answers = await Promise.all(
      batch.map((groupId) => channel.retry(() => cluster.askCoordinator({ groupId }, (node) => ask(node, groupId)))),
    );
    batch.forEach((groupId, at) => {
      const answer = answers[at];
      if (answer !== undefined) found.set(groupId, answer);
    });
  }
  return found;
}

export function describeGroups(session: Session, groupIds: readonly string[]): Promise<Map<string, GroupDescription>> {
  return askCoordinators(
    session,
    groupIds,
    async (node, id) => (await describeClassic(session, node, id)) ?? describeModern(session, node, id),
  );
}

async function describeClassic({ channel }: Session, node: Node, id: string): Promise<GroupDescription | undefined> {
  const [group] = (await channel.send(node, describeGroupsV5.api, [id], false)).groups;
  if (!group || errorName(group.errorCode) === 'GROUP_ID_NOT_FOUND') return undefined;
  check(group.errorCode, { groupId: id });
  // This request also calls a group dead that lives under another protocol.
  if (group.groupState === 'Dead') return undefined;
  const { groupState: state, protocolType } = group;
  const members = group.members.map(({ memberId, clientId, clientHost, memberMetadata, memberAssignment }) => ({
    id: memberId,
    clientId,
    host: hostOf(clientHost),
    topics: protocolType === 'consumer' ? embedded(memberMetadata, (reader) => reader.readString(false)) : [],
    assignment: protocolType === 'consumer' ? embedded(memberAssignment, readAssignment).flat() : [],
  }));
  return { id, state, protocolType, members };
}

/** A consumer group under the protocol of KIP-848, or a share group. Each request finds only its own kind. */
async function describeModern({ channel }: Session, node: Node, id: string): Promise<GroupDescription | undefined> {
  const versions = await versionsOf(channel, node);
  if (supports(versions, consumerGroupDescribeV0.api)) {
    const [group] = (await channel.send(node, consumerGroupDescribeV0.api, [id], false)).groups;
    if (group && !ABSENT.includes(errorName(group.errorCode))) return modern(id, 'consumer', group);
  }
  if (supports(versions, shareGroupDescribe)) {
    const [group] = (await channel.send(node, shareGroupDescribe, id)).groups;
    if (group && !ABSENT.includes(errorName(group.errorCode))) return modern(id, 'share', group);
  }
  return undefined;
}

function modern(id: string, protocolType: string, group: ModernGroup): GroupDescription {
  check(group.errorCode, { groupId: id }, group.errorMessage);
  const members = group.members.map(({ memberId, clientId, clientHost, subscribedTopicNames, assignment }) => ({
    id: memberId,
    clientId,
    host: hostOf(clientHost),
    topics: subscribedTopicNames,
    assignment: assignment.topicPartitions.flatMap(({ topicName, partitions }) =>
      partitions.map((partition) => ({ topic: topicName, partition })),
    ),
  }));
  return { id, state: group.groupState, protocolType, members };
}

/** Java writes an address as `name/address`, mostly without the name. */
const hostOf = (clientHost: string): string => clientHost.replace(/^\//, '');

/** A subscription and an assignment both start with a version and an array. Members write them, so they may be junk. */
function embedded<T>(bytes: Buffer, entry: (reader: Reader) => T): T[] {
  try {
    return Reader.from(bytes).skip(2).readArray(entry, false, false);
  } catch {
    return [];
  }
}

function readAssignment(reader: Reader): GroupMember['assignment'] {
  const topic = reader.readString(false);
  return reader.readArray((entry) => ({ topic, partition: entry.readInt32() }), false, false);
}

export function groupOffsets(session: Session, groupIds: readonly string[]): Promise<Map<string, OffsetCommit[]>> {
  return askCoordinators(session, groupIds, async (node, groupId) => {
    const request = [{ groupId, memberEpoch: -1, topics: null }];
    const [group] = (await session.channel.send(node, offsetFetchV8.api, request, false)).groups;
    if (!group || errorName(group.errorCode) === 'GROUP_ID_NOT_FOUND') return [];
    check(group.errorCode, { groupId });
    return group.topics.flatMap(({ name: topic, partitions }) =>
      partitions.flatMap(({ partitionIndex: partition, committedOffset, metadata, errorCode }) => {
        check(errorCode, { topic, partition, groupId });
        return committedOffset < 0n
          ? []
          : { topic, partition, offset: Number(committedOffset), metadata: metadata ?? '' };
      }),
    );
  });
}
