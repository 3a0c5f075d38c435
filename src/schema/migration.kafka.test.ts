import { applyCatalog, connect, defineCatalog } from 'millrace';
import { readBack } from 'millrace/testing';
import { expect, onTestFinished, test } from 'vitest';
import { sharedBootstrap, uniqueName, waitUntil } from '../../test/support/rigs.ts';
import { stderrLogger } from '../core/logger.ts';

const [COMMAND, RESULT] = ['pricing.quote.calculate', 'pricing.quote.calculated'];
const only = (name, type) => ({ type: 'object', properties: { [name]: { type } }, required: [name] });
const avro = { type: 'record', name: 'Quote', fields: [{ name: 'cents', type: 'long' }] };
const REQUESTS = { v1: only('count', 'string'), v2: only('quantity', 'integer') };
const RESULTS = { v1: only('price', 'integer'), v2: avro };

/** How each generation of caller asks, and what it must get back. */
const CALLS = {
  v1: (n) => [{ count: String(n) }, { price: n }],
  v2: (n) => [{ quantity: n }, { cents: BigInt(100 * n) }],
};
const HANDLERS = {
  v1: [({ count }) => ({ price: Number(count) })],
  v2: [
    ({ quantity }) => ({ cents: 100 * quantity }),
    {
      upgrade: { v1: ({ count }) => ({ quantity: Number(count) }) },
      downgrade: { v1: ({ cents }) => ({ price: cents / 100 }) },
    },
  ],
};

test.each(['topic', 'header'])(
  'versions: %s: from v1 to v2 under traffic, each command is answered once, readably',
  async (versions) => {
    const name = uniqueName('mig');
    const release = (majors, current) => {
      const contract = (all) => ({ ...Object.fromEntries(majors.map((major) => [major, all[major]])), current });
      return defineCatalog({
        system: { code: '1', name },
        environments: { dev: { bootstrap: sharedBootstrap() } },
        glossary: { entities: ['quote'], actions: { calculate: 'calculated' } },
        naming: { versions },
        domains: {
          pricing: {
            commands: { 'quote.calculate': { request: contract(REQUESTS), result: contract(RESULTS), partitions: 2 } },
          },
        },
        services: { pricer: { handles: [COMMAND] } },
        clients: { early: { uses: ['pricing'] }, late: { uses: ['pricing'] } },
      });
    };
    const [original, added, moved, final] = [
      release(['v1'], 'v1'),
      release(['v1', 'v2'], 'v1'),
      release(['v1', 'v2'], 'v2'),
      release(['v2'], 'v2'),
    ];
    const open = async (catalog) => {
      const system = await connect(catalog, {
        env: 'dev',
        handleSignals: false,
        logger: stderrLogger('error'),
        sessionTimeout: 6000,
      });
      onTestFinished(() => system.close());
      return system;
    };

    let replica;
    /** A rolling deployment: the new replica joins before the old one leaves. */
    const deploy = async (catalog, handler) => {
      const next = await open(catalog);
      await next
        .service('pricer')
        .handle(COMMAND, ...HANDLERS[handler])
        .start();
      await replica?.close();
      replica = next;
    };

    const asked = new Map();
    const problems = [];
    const callers = new Set();
    const startCaller = async (client, catalog, version) => {
      const system = await open(catalog);
      const caller = { answered: 0, isRunning: true };
      const loop = async () => {
        while (caller.isRunning) {
          const [messageId, [body, expected]] = [`m${asked.size}`, CALLS[version](asked.size)];
          asked.set(messageId, version);
          expect(await system.client(client).request(COMMAND, body, { messageId, timeout: 60_000 })).toEqual(expected);
          caller.answered++;
        }
      };
      const loops = Promise.all([loop(), loop(), loop(), loop()]).catch((error) => problems.push(error));
      callers.add(caller);
      return async () => {
        caller.isRunning = false;
        await loops;
        callers.delete(caller);
      };
    };
    const traffic = async () => {
      const targets = [...callers].map((caller) => [caller, caller.answered + 12]);
      const isReached = () => problems.length > 0 || targets.every(([caller, target]) => caller.answered >= target);
      await waitUntil('every caller to get more answers', isReached, { timeout: 60_000 });
      expect(problems).toEqual([]);
    };

    await applyCatalog(original, { env: 'dev' });
    await deploy(original, 'v1');
    const stopLate = await startCaller('late', original, 'v1');
    await traffic();

    // Add v2 and apply, then deploy the readers.
    await applyCatalog(added, { env: 'dev' });
    await deploy(added, 'v2');
    await traffic();

    // Move `current`. The late caller still runs what it was built with.
    const stopEarly = await startCaller('early', moved, 'v2');
    await traffic();
    await deploy(moved, 'v2');
    await traffic();

    // The last caller moves, v1 falls idle, and the catalog drops it.
    await stopLate();
    const oldCalls = [...asked.values()].filter((version) => version === 'v1').length;
    const stopMoved = await startCaller('late', final, 'v2');
    await deploy(final, 'v2');
    await traffic();
    await Promise.all([stopEarly(), stopMoved()]);
    expect(problems).toEqual([]);

    const { messages, deadLetters } = await readBack(moved, { env: 'dev' });
    const results = messages(RESULT);
    const answers = results.map(({ causationId, headers }) => `${causationId} v${headers.version}`);
    expect(answers.sort()).toEqual([...asked].map(([id, version]) => `${id} ${version}.0`).sort());
    expect([messages('pricing.quote.failed'), deadLetters()]).toEqual([[], []]);
    const onFirstTopic = results.filter(({ topic }) => !topic.endsWith('.v2')).length;
    expect(onFirstTopic).toBe(versions === 'topic' ? oldCalls : asked.size);
  },
);
