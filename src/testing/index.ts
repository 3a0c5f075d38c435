export { type KafkaOptions, type LocalKafka, startKafka } from '../local/kafka.ts';
export { connectInMemory, type InMemoryOptions, type InMemorySystem } from './in-memory.ts';
export { readBack } from './read-back.ts';
export type { Committed, DeadLetter, SeenMessage } from './seen.ts';
