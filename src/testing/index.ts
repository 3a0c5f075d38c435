export { type KafkaOptions, type LocalKafka, startKafka } from '../local/kafka.ts';
export { type LocalPostgres, type PostgresOptions, startPostgres } from '../local/postgres.ts';
export { connectInMemory, type InMemoryOptions, type InMemorySystem } from './in-memory.ts';
export { readBack } from './read-back.ts';
export type { Committed, DeadLetter, SeenMessage } from './seen.ts';
