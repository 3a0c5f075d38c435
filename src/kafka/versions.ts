import { type apiVersionsV3, protocolAPIsById } from '@platformatic/kafka';
import { KafkaError } from './error-codes.ts';

export type Versions = apiVersionsV3.ApiVersionsResponse;

/** One version of one request. */
export interface Request {
  readonly key: number;
  readonly version: number;
}

export function supports({ apiKeys }: Versions, { key, version }: Request): boolean {
  return apiKeys.some((api) => api.apiKey === key && api.minVersion <= version && version <= api.maxVersion);
}

export function unsupported({ key, version }: Request): KafkaError {
  const problem = `This cluster does not take version ${version} of the request ${protocolAPIsById[key]}.`;
  return new KafkaError('configure', 'broker-unsupported', problem, {
    next: 'Use Apache Kafka 3.6 or later. A managed service or a proxy may leave requests out.',
  });
}
