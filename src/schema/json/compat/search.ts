import { type Assertions, accepts, canonical, newRule, type Rule } from '../rule.ts';
import { Validators } from '../validators.ts';
import { guessArray } from './arrays.ts';
import { admits, consequences, hasOtherTag, implies, violations } from './expand.ts';
import type { Demand, Goal, Guess, Kind, Solver } from './goal.ts';
import { best, goalsThat, KINDS, kindOf, lazily, stated } from './goal.ts';
import { guessNumber } from './numbers.ts';
import { guessObject } from './objects.ts';
import { Sameness } from './sameness.ts';
import { guessString } from './strings.ts';

const GUESSERS = { object: guessObject, array: guessArray, string: guessString, number: guessNumber };
const ONLY_VALUES: Partial<Record<Kind, unknown[]>> = { null: [null], boolean: [true, false] };

/**
 * Looks for a value that some rules accept and others refuse.
 *
 * "There is none" is only ever concluded from conditions that every such value would have to meet, and a value is
 * free of doubt only once the validators agree. So a keyword that is poorly understood costs a verdict, never its truth.
 */
export class Search implements Solver {
  readonly #sameness = new Sameness();
  readonly #madeRules = new Map<string, Rule>();
  readonly #solved = new Map<string, Guess | undefined>();
  /** Questions in progress, and whether one came up again inside itself. */
  readonly #open = new Map<string, boolean>();
  readonly #emptyKeys: string[] = [];
  readonly #validators: Validators = new Validators(() => this.ruleOf({}));

  solve(demands: readonly Demand[]): Guess | undefined {
    const key = [...new Set(demands.map(keyOf))].sort().join();
    if (this.#solved.has(key)) return this.#solved.get(key);
    if (this.#open.has(key)) {
      // The smallest answer to a question cannot contain another answer to it.
      this.#open.set(key, true);
      return undefined;
    }
    this.#open.set(key, false);
    const before = this.#emptyKeys.length;
    const guess = best(lazily(KINDS, (kind) => this.#explore(kind, demands, [], demands)));
    // What was found empty on the assumption that this is must be asked again.
    if (guess && this.#open.get(key)) for (const stale of this.#emptyKeys.splice(before)) this.#solved.delete(stale);
    if (!guess) this.#emptyKeys.push(key);
    this.#open.delete(key);
    this.#solved.set(key, guess);
    return guess;
  }

  ruleOf(asserts: Assertions): Rule {
    const key = canonical(asserts);
    const rule = this.#madeRules.get(key) ?? { ...newRule('#', this.#validators), asserts };
    this.#madeRules.set(key, rule);
    return rule;
  }

  isSame(a: Rule, b: Rule): boolean {
    return this.#sameness.check(a, b);
  }

  /** Guesses a value from the goals that need no decision, and lets that guess show which decision to take next. */
  #explore(kind: Kind, demands: readonly Demand[], before: readonly Goal[], added: readonly Goal[]): Guess | undefined {
    const goals = this.#extend(kind, before, added);
    if (!goals) return undefined;
    const isAnswer = (value: unknown) => demands.every(({ is, rule }) => accepts(rule, value) === (is === 'holds'));
    const listed = stated(goals, 'enum')[0] ?? ONLY_VALUES[kind];
    if (listed)
      return listed.filter((value) => kindOf(value) === kind && isAnswer(value)).map((value) => ({ value }))[0];

    const guess = GUESSERS[kind as keyof typeof GUESSERS](goals, this);
    if (!guess) return undefined;
    const held = goalsThat(goals, 'holds').map(({ rule }) => rule);
    const undone = goalsThat(goals, 'fails').filter(({ rule }) => kind !== 'object' || !hasOtherTag(held, rule));
    const choices = goalsThat(goals, 'choice');
    let next: Goal | undefined = undone.find(({ rule }) => accepts(rule, guess.value)) ?? choices[0];
    if (!next && isAnswer(guess.value)) return { value: guess.value };
    next ??= undone[0];
    if (!next) return { value: guess.value, doubt: doubtAbout(goals, guess, demands) };

    const options = next.is === 'choice' ? next.options : violations((next as Demand).rule, kind, goals, this);
    const rest = goals.filter((goal) => goal !== next);
    return best(lazily(options, (option) => this.#explore(kind, demands, rest, option)));
  }

  /** The goals with all that follows from the added ones, or undefined if they plainly conflict. */
  #extend(kind: Kind, before: readonly Goal[], added: readonly Goal[]): Goal[] | undefined {
    const goals = [...before];
    const seen = new Set(before.flatMap((goal) => (goal.is === 'holds' || goal.is === 'fails' ? keyOf(goal) : [])));
    const queue = [...added];
    for (const goal of queue) {
      if (goal.is === 'holds' || goal.is === 'fails') {
        if (!admits(goal.rule, kind) && goal.is === 'holds') return undefined;
        if (!admits(goal.rule, kind) || seen.has(keyOf(goal))) continue;
        seen.add(keyOf(goal));
      }
      goals.push(goal);
      if (goal.is !== 'holds') continue;
      for (const more of consequences(goal.rule, goal.owns && (kind === 'object' || kind === 'array'), kind)) {
        queue.push(more);
      }
    }
    const held = goalsThat(goals, 'holds');
    const conflicts = goalsThat(goals, 'fails').some((failed) =>
      held.some(({ rule }) => implies(rule, failed.rule, this)),
    );
    return conflicts ? undefined : goals;
  }
}

function keyOf(demand: Demand): string {
  return `${demand.is === 'fails' ? '!' : demand.owns ? '+' : ''}${demand.rule.id}`;
}

function doubtAbout(goals: readonly Goal[], guess: Guess, demands: readonly Demand[]): string {
  const own = goals.findLast((goal) => goal.is === 'opaque' || goal.is === 'refutes');
  return own?.at ?? guess.doubt ?? demands.at(-1)?.rule.pointer ?? '#';
}
