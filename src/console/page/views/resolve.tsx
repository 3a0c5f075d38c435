import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { ResolveRequest } from '../../bodies.ts';
import type { Run, Summary } from '../../runs.ts';
import { announceChange, call } from '../api.ts';
import { Action, Dialog, Field } from '../dialog.tsx';
import { count, counted, typedNumber } from '../format.ts';
import { Notice } from '../parts.tsx';

type Choice = Pick<ResolveRequest, 'action' | 'filter'>;

/** The runs that this tab has started or seen under way. The end of any other is old news. */
const followed = new Set<string>();

export function Remedies(
  props: Pick<Choice, 'filter'> & { which?: string; isDisabled?: boolean; isPrimary?: boolean },
): VNode {
  const { filter, which, isDisabled, isPrimary } = props;
  return (
    <>
      <Action dialog={<Resolve action="discarded" filter={filter} />} isDisabled={isDisabled}>
        Discard {which}
      </Action>
      <Action dialog={<Resolve action="redriven" filter={filter} />} {...{ isDisabled, isPrimary }}>
        Redrive {which}
      </Action>
    </>
  );
}

/** It starts with a dry run, so that the number on the button is the number that will be resolved. */
function Resolve({ action, filter }: Choice): VNode {
  const [preview, setPreview] = useState<Summary | Error | undefined>(undefined);
  useEffect(
    () => void call('POST /api/preview', { body: { action, filter, by: 'preview' } }).then(setPreview, setPreview),
    [],
  );
  const summary = preview instanceof Error ? undefined : preview;
  const isRedrive = action === 'redriven';
  const verb = isRedrive ? 'Redrive' : 'Discard';
  const perform = async (by: string, typed: (field: string) => string): Promise<void> => {
    const rate = typedNumber(typed('rate'), 'Messages a second') ?? undefined;
    if (rate === 0) throw new Error('The rate must be above 0.');
    const run = await call('POST /api/resolve', {
      body: { action, filter, by, rate, reason: typed('reason') || undefined },
    });
    followed.add(run.id);
  };
  return (
    <Dialog
      title={`${verb} dead letters`}
      verb={summary ? `${verb} ${counted(summary.resolved, 'dead letter')}` : 'Counting…'}
      isDangerous={!isRedrive}
      isDisabled={!summary?.resolved}
      perform={perform}
    >
      <p>
        {isRedrive
          ? 'Each goes back once, to the group that gave up on it and no other, with all its attempts before it.'
          : 'They will not be handled, and cannot be redriven afterwards.'}
      </p>
      {preview instanceof Error && <Notice tone="bad">{preview.message}</Notice>}
      {summary && summary.skipped.length > 0 && (
        <Notice tone="warn">
          <Skipped {...summary} />
        </Notice>
      )}
      <Field name="reason" label="Reason" hint="Optional; kept on record." />
      {isRedrive && filter.ids?.length !== 1 && (
        <Field name="rate" label="Messages a second" hint="Leave it empty for full speed." />
      )}
    </Dialog>
  );
}

function Skipped({ skipped }: Summary): VNode {
  return (
    <ul>
      {skipped.map((each) => (
        <li>
          {count(each.count)} skipped: {each.reason}
        </li>
      ))}
    </ul>
  );
}

export function RunNotice({ run, canStop }: { run: Run | null; canStop: boolean }): VNode | null {
  const [dismissed, dismiss] = useState('');
  const hasEnded = Boolean(run?.summary ?? run?.problem);
  useEffect(() => {
    if (run && !hasEnded) followed.add(run.id);
    else if (run && followed.has(run.id)) announceChange();
  }, [run?.id, hasEnded]);
  if (!run || (hasEnded && (!followed.has(run.id) || dismissed === run.id))) return null;
  const { action, by, done, total, summary, problem } = run;
  if (!hasEnded) {
    return (
      <Notice tone="info">
        <div class="row">
          <span class="grow">
            {by} is {action === 'redriven' ? 'redriving' : 'discarding'} dead letters
            {total !== null && `: ${count(done)} of ${count(total)}`}
          </span>
          {total !== null && <progress value={done} max={total} />}
          {canStop && (
            <button
              type="button"
              onClick={() => call('POST /api/stop', { body: {} }).then(announceChange, announceChange)}
            >
              Stop
            </button>
          )}
        </div>
      </Notice>
    );
  }
  return (
    <Notice tone={!summary ? 'bad' : summary.left > 0 || summary.skipped.length > 0 ? 'warn' : 'good'}>
      <div class="row">
        <div class="grow">
          {summary ? (
            <>
              {counted(summary.resolved, 'dead letter')} {action} by {by}.
              {summary.left > 0 && ` Stopped with ${count(summary.left)} left.`}
              <Skipped {...summary} />
            </>
          ) : (
            problem
          )}
        </div>
        <button type="button" onClick={() => dismiss(run.id)}>
          Dismiss
        </button>
      </div>
    </Notice>
  );
}
