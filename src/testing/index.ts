export { type LocalKafka, type KafkaOptions, startKafka } from '../local/kafka.ts';
export { connectInMemory, type InMemoryOptions, type InMemorySystem } from './in-memory.ts';
export type { DeadLetter, SeenMessage } from './seen.ts';
