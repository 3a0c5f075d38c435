import type { Committed, SeenMessage } from 'millrace/testing';
import { catalog, type Types } from '../millrace.gen.ts';

export interface Tally {
  readonly command: string;
  /** Distinct message ids. */
  readonly sent: number;
  /** Further records with one of those ids. */
  readonly resent: number;
  readonly answered: number;
  /** Commands with no answer. */
  readonly lost: number;
  /** Answers beyond the first. */
  readonly duplicated: number;
}

type Name = Parameters<Committed<Types>['messages']>[0];

/** Matches each command written since `since` with its answers: a result or a `failed` that names it as the cause. */
export function tally(committed: Committed<Types>, since: number): Tally[] {
  const named = (name: string): SeenMessage[] => committed.messages(name as Name);
  return [...catalog.messages.values()].flatMap((message) => {
    if (message.intent !== 'commands') return [];
    const { result, failed } = message.outcomes;
    const commands = named(message.name).filter(({ timestamp }) => timestamp >= since);
    return { command: message.name, ...count(commands, [...named(result), ...named(failed)]) };
  });
}

export function count(
  commands: readonly Pick<SeenMessage, 'messageId'>[],
  outcomes: readonly Pick<SeenMessage, 'causationId'>[],
): Omit<Tally, 'command'> {
  const ids = new Set(commands.map(({ messageId }) => messageId));
  const answers = outcomes.map(({ causationId }) => causationId).filter((id) => ids.has(id));
  const answered = new Set(answers).size;
  const sent = ids.size;
  return {
    sent,
    resent: commands.length - sent,
    answered,
    lost: sent - answered,
    duplicated: answers.length - answered,
  };
}
