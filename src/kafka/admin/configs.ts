import { ConfigSources, describeConfigsV4, incrementalAlterConfigsV1 } from '@platformatic/kafka';
import type { Config, ConfigAlteration, ConfigEdit, ConfigValue, Refusals, WriteOptions } from '../../broker/admin.ts';
import { sameConfigValue } from '../../broker/config-value.ts';
import { check, errorName, KafkaError } from '../error-codes.ts';
import type { Node } from '../metadata.ts';
import { batches, inOrder, type Session } from './session.ts';

const TOPIC = 2;
const BROKER = 4;
const OPERATIONS = { set: 0, reset: 1, append: 2, subtract: 3 } as const;
/** The broker sends every key of every topic, some 1.5 KB a topic. Small answers keep memory flat. */
const TOPICS_PER_REQUEST = 200;

type Resource = { readonly resourceType: typeof TOPIC | typeof BROKER; readonly resourceName: string };
type Described = describeConfigsV4.DescribeConfigsResponse['results'][number];

function resourceOf({ resource }: Pick<ConfigAlteration, 'resource'>): Resource {
  if ('topic' in resource) return { resourceType: TOPIC, resourceName: resource.topic };
  return { resourceType: BROKER, resourceName: String(resource.broker) };
}

function configOf({ resourceType, configs }: Described, keys?: ReadonlySet<string>): Config {
  const own = resourceType === TOPIC ? ConfigSources.DYNAMIC_TOPIC_CONFIG : ConfigSources.DYNAMIC_BROKER_CONFIG;
  const config = new Map<string, ConfigValue>();
  for (const { name, value, configSource } of configs) {
    const override = configSource === own;
    if (override || !keys || keys.has(name)) config.set(name, { value: value ?? null, override });
  }
  return config;
}

export async function topicConfigs(
  session: Session,
  topics: readonly string[],
  keys: ReadonlySet<string>,
): Promise<Map<string, Config>> {
  const configs = new Map<string, Config>();
  const read = async (batch: string[]): Promise<void> => {
    const resources = batch.map((topic) => ({ ...resourceOf({ resource: { topic } }), configurationKeys: null }));
    for (const result of (await session.sendAny(describeConfigsV4.api, resources, false, false)).results) {
      const topic = result.resourceName;
      if (errorName(result.errorCode) === 'UNKNOWN_TOPIC_OR_PARTITION') continue;
      if (errorName(result.errorCode) === 'TOPIC_AUTHORIZATION_FAILED') {
        throw new KafkaError(
          'configure',
          'topic-denied',
          `Kafka denied access to the configs of the topic "${topic}".`,
          {
            next: "Grant this principal DescribeConfigs on the system's topics.",
          },
        );
      }
      check(result.errorCode, { topic }, result.errorMessage);
      configs.set(topic, configOf(result, keys));
    }
  };
  // Two requests at a time: the broker writes one answer while the other is read here.
  const queue = [...batches(topics, TOPICS_PER_REQUEST)].values();
  const work = async (): Promise<void> => {
    for (const batch of queue) await session.channel.retry(() => read(batch));
  };
  await Promise.all([work(), work()]);
  return configs;
}

async function configAt({ channel }: Session, node: Node, resource: Resource): Promise<Config> {
  const request = [{ ...resource, configurationKeys: null }];
  const [result] = (await channel.send(node, describeConfigsV4.api, request, false, false)).results;
  check(result?.errorCode ?? 0, {}, result?.errorMessage);
  return result ? configOf(result) : new Map();
}

export function brokerConfig(session: Session, broker: number): Promise<Config> {
  const resource = resourceOf({ resource: { broker } });
  return session.channel.retry(async () => configAt(session, await session.node(broker), resource));
}

export async function alterConfigs(
  session: Session,
  alterations: readonly ConfigAlteration[],
  options?: WriteOptions,
): Promise<Refusals> {
  const send = async (node: Node, batch: ConfigAlteration[]) => {
    const resources = batch.map((alteration) => ({ ...resourceOf(alteration), configs: alteration.edits.map(editOf) }));
    const api = incrementalAlterConfigsV1.api;
    const { responses } = await session.channel.send(node, api, resources, options?.validateOnly ?? false);
    return inOrder(resources.map(nameOf), responses, nameOf);
  };
  // Changing the minimum of in-sync replicas can cost one more record.
  const cost = ({ edits }: ConfigAlteration): number => edits.length + 1;
  const known = async (node: Node, alteration: ConfigAlteration): Promise<boolean> => {
    const config = await configAt(session, node, resourceOf(alteration));
    return alteration.edits.every((edit) => shows(config.get(edit.key), edit));
  };

  const ofTopics = alterations.filter(({ resource }) => 'topic' in resource);
  const answers = await session.write(ofTopics, { send, cost, known }, options);
  const refusals = new Map(ofTopics.map((alteration, at) => [alteration, answers[at]]));
  for (const alteration of alterations) {
    const { resource } = alteration;
    if ('topic' in resource) continue;
    // A broker's settings are checked by that broker alone.
    const sendThere = async (_: Node, batch: ConfigAlteration[]) => send(await session.node(resource.broker), batch);
    const knownThere = async (node: Node) => node.nodeId !== resource.broker || known(node, alteration);
    const [refusal] = await session.write([alteration], { send: sendThere, known: knownThere }, options);
    refusals.set(alteration, refusal);
  }
  return alterations.map((alteration) => refusals.get(alteration));
}

const nameOf = ({ resourceName }: { readonly resourceName: string }): string => resourceName;

function editOf(edit: ConfigEdit): incrementalAlterConfigsV1.IncrementalAlterConfigsRequestConfig {
  const value = edit.operation === 'reset' ? null : edit.value;
  return { name: edit.key, configOperation: OPERATIONS[edit.operation], value } as ReturnType<typeof editOf>;
}

function shows(live: ConfigValue | undefined, edit: ConfigEdit): boolean {
  if (edit.operation === 'reset') return !live?.override;
  // A broker does not list every key that it takes, and hides the values of secret ones.
  if (!live || live.value === null) return true;
  const entries = live.value.split(',');
  if (edit.operation === 'set') return live.override && sameConfigValue(edit.value, live.value);
  return edit.value.split(',').every((entry) => entries.includes(entry) === (edit.operation === 'append'));
}
