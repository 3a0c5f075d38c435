// ShareGroupDescribe (KIP-932), which the library lacks.
import { type API, createAPI, type Reader, Writer } from '@platformatic/kafka';

export type ShareGroup = ReturnType<typeof readGroup>;

function request(groupId: string): Writer {
  return Writer.create()
    .appendArray([groupId], (writer, id) => writer.appendString(id), true, false)
    .appendBoolean(false)
    .appendTaggedFields();
}

function response(_correlationId: number, _key: number, _version: number, reader: Reader) {
  return { throttleTimeMs: reader.readInt32(), groups: reader.readArray(readGroup) };
}

function readGroup(reader: Reader) {
  const [errorCode, errorMessage] = [reader.readInt16(), reader.readNullableString()];
  const [_id, groupState] = [reader.readString(), reader.readString()];
  // Skipped: two epochs and the assignor, and after the members the authorized operations.
  reader.skip(8).readString();
  const members = reader.readArray(readMember);
  reader.skip(4);
  return { errorCode, errorMessage, groupState, members };
}

function readMember(reader: Reader) {
  const [memberId, _rack, _epoch] = [reader.readString(), reader.readNullableString(), reader.readInt32()];
  const [clientId, clientHost] = [reader.readString(), reader.readString()];
  const subscribedTopicNames = reader.readArray(() => reader.readString(), true, false);
  const topicPartitions = reader.readArray(() => ({
    topicName: reader.skip(16).readString(),
    partitions: reader.readArray(() => reader.readInt32(), true, false),
  }));
  reader.readTaggedFields();
  return { memberId, clientId, clientHost, subscribedTopicNames, assignment: { topicPartitions } };
}

export const shareGroupDescribe: API<[groupId: string], ReturnType<typeof response>> = createAPI(
  77,
  1,
  request,
  response,
);
