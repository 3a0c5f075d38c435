import type { VNode } from 'preact';
import type { Difference } from '../../drift.ts';
import type { MessageRow } from '../../views/catalog.ts';
import type { Page } from '../../views/paging.ts';
import type { Address } from '../address.ts';
import { useAnswer } from '../api.ts';
import { count, counted, perSecond, size } from '../format.ts';
import { Await, Badge, Card, Empty, Heading, MessageLink, Notice, Pager, Search, Table } from '../parts.tsx';

export function Catalog({ given }: Address): VNode {
  return (
    <>
      <Heading title="Catalog">
        <Search label="Message, owner or topic" value={given.q} />
      </Heading>
      <Await loaded={useAnswer('GET /api/catalog', given)}>
        {({ messages, topics, drift }) => (
          <>
            {drift && drift.unchecked.length > 0 && (
              <Notice tone="plain">
                {drift.unchecked.map((reason) => (
                  <p>Drift is not known for {reason}</p>
                ))}
              </Notice>
            )}
            {drift && <Drift differences={drift.differences} />}
            <Card
              title={counted(messages.total, 'message')}
              tools={
                drift?.differences.total === 0 &&
                drift.unchecked.length === 0 && <Badge tone="good">no drift in {counted(topics, 'topic')}</Badge>
              }
            >
              {messages.total === 0 ? (
                <Empty title="No message matches">Try fewer words.</Empty>
              ) : (
                <Table columns={['Message', 'Kind', 'Versions', 'Owner', '#Topics', '#Rate', '#On disk', '#Planned']}>
                  {messages.rows.map((row) => (
                    <Row key={row.name} {...row} />
                  ))}
                </Table>
              )}
              <Pager of={messages} />
            </Card>
          </>
        )}
      </Await>
    </>
  );
}

function Row({
  name,
  description,
  kind,
  majors,
  current,
  owner,
  topics,
  rate,
  onDisk,
  planned,
  differences,
}: MessageRow): VNode {
  return (
    <tr>
      <td>
        <MessageLink name={name} /> {differences > 0 && <Badge tone="warn">drift</Badge>}
        <div class="soft">{description}</div>
      </td>
      <td>
        <Badge tone={kind === 'command' || kind === 'event' ? 'info' : 'plain'}>{kind}</Badge>
      </td>
      <td>
        {majors.map((major) =>
          major === current ? (
            <span>v{major} </span>
          ) : (
            <span class="soft" title="Read, not written">
              (v{major}){' '}
            </span>
          ),
        )}
      </td>
      <td>{owner}</td>
      <td class="number">{count(topics)}</td>
      <td class="number">{perSecond(rate)}</td>
      <td class="number">{size(onDisk)}</td>
      <td class="number">{size(planned)}</td>
    </tr>
  );
}

export function Drift({ differences }: { differences: Page<Difference> }): VNode | null {
  if (differences.total === 0) return null;
  return (
    <Card
      title="Drift"
      tools={
        <>
          <span class="soft">
            <code>millrace plan</code> says what can be applied
          </span>
          <Badge tone="warn">{counted(differences.total, 'difference')}</Badge>
        </>
      }
    >
      <Table columns={['Name', 'Difference']}>
        {differences.rows.map(({ name, text }) => (
          <tr>
            <td>
              <code>{name}</code>
            </td>
            <td>{text}</td>
          </tr>
        ))}
      </Table>
      <Pager of={differences} parameter="drift" />
    </Card>
  );
}
