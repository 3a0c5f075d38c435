import { createHash } from 'node:crypto';
import { type Acl, aclsOf } from '../catalog/acls.ts';
import type { Topic, Topology } from '../catalog/topology.ts';

const RESOURCE_TYPES = { TOPIC: 'Topic', GROUP: 'Group', TRANSACTIONAL_ID: 'TransactionalID' } as const;
const PATTERN_TYPES = { LITERAL: 'Literal', PREFIXED: 'Prefixed' } as const;
const OPERATIONS = { READ: 'Read', WRITE: 'Write', DESCRIBE: 'Describe' } as const;

const PROVIDER = `terraform {
  required_providers {
    kafka = {
      source = "Mongey/kafka"
    }
  }
}`;

/** A module with the catalog's topics and ACLs. The provider's connection is left to the configuration that uses it. */
export function terraformModule(topology: Topology): string {
  const topics = topology.topics.filter(({ adopted }) => !adopted).map(topicBlock);
  const acls = topology.catalog.access.managed ? aclsOf(topology).map(aclBlock) : [];
  return `${[PROVIDER, ...topics, ...acls].join('\n\n')}\n`;
}

function topicBlock({ name, partitions, replicas, config, explicitPartitions }: Topic): string {
  const settings = Object.entries(config).map(([key, value]) => [quote(key), quote(value)] as const);
  // The provider would otherwise delete a topic to shrink it, and move keys whenever a derived count grows.
  const lifecycle = { prevent_destroy: 'true', ...(!explicitPartitions && { ignore_changes: '[partitions]' }) };
  return [
    // No segment holds an underscore, so no two topics get the same label.
    `resource "kafka_topic" "topic_${name.replaceAll('.', '_')}" {`,
    ...aligned('  ', Object.entries({ name: quote(name), partitions, replication_factor: replicas })),
    '',
    '  config = {',
    ...aligned('    ', settings),
    '  }',
    '',
    '  lifecycle {',
    ...aligned('    ', Object.entries(lifecycle)),
    '  }',
    '}',
  ].join('\n');
}

function aclBlock({ principal, resourceType, patternType, name, operation }: Acl): string {
  // Made of the ACL alone, so that adding one never renames another, which would drop and recreate it.
  const digest = createHash('sha256').update([principal, resourceType, patternType, name, operation].join('\n'));
  const label = `acl_${principal.replace(/^User:/, '')}_${operation}_${digest.digest('hex').slice(0, 12)}`;
  const attributes = Object.entries({
    resource_name: name,
    resource_type: RESOURCE_TYPES[resourceType],
    resource_pattern_type_filter: PATTERN_TYPES[patternType],
    acl_principal: principal,
    acl_host: '*',
    acl_operation: OPERATIONS[operation],
    acl_permission_type: 'Allow',
  }).map(([key, value]) => [key, quote(value)] as const);
  const head = `resource "kafka_acl" "${label.toLowerCase().replace(/[^a-z0-9-]+/g, '_')}" {`;
  return [head, ...aligned('  ', attributes), '}'].join('\n');
}

/** As `terraform fmt` lays them out. */
function aligned(indent: string, pairs: readonly (readonly [string, string | number])[]): string[] {
  const width = Math.max(...pairs.map(([key]) => key.length));
  return pairs.map(([key, value]) => `${indent}${key.padEnd(width)} = ${value}`);
}

/** An HCL string. The sign that would start a template, as in `${` and `%{`, is written by its code. */
function quote(text: string): string {
  const byCode = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return `"${text.replace(/["\\]/g, '\\$&').replace(/\p{Cc}|[$%](?=\{)/gu, byCode)}"`;
}
