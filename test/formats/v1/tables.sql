-- The tables at version 1, with one handled message and one row that waits for the relay.
create table migrations (version integer primary key, applied_at timestamptz not null default now());

create table inbox (
  service text collate "C" not null,
  digest uuid not null,
  group_id text not null,
  name text not null,
  client text,
  message_id text not null,
  handled_at timestamptz not null default now(),
  primary key (service, digest)
);
create index on inbox (service, handled_at);

create table outbox (
  service text collate "C" not null,
  id bigint generated always as identity (cache 1),
  created_at timestamptz not null default clock_timestamp(),
  size integer not null,
  records json not null,
  primary key (service, id)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);

create table outbox_refused (
  service text collate "C" not null,
  id bigint not null,
  created_at timestamptz not null,
  size integer not null,
  records json not null,
  refused_at timestamptz not null default now(),
  error text not null,
  primary key (service, id)
);

create table relays (
  service text collate "C" primary key,
  holder uuid not null,
  batch uuid,
  batch_rows bigint[]
);

insert into migrations (version) values (1);

insert into inbox (service, digest, group_id, name, client, message_id) values
  ('dev.7.bank.teller', 'd4ab2175-7ce6-81a9-89dc-f0fdfde7b681', 'dev.7.bank.teller.accounts', 'accounts.deposit.make', 'shop', 'm-1');

insert into outbox (service, size, records) values
  ('dev.7.bank.teller', 216, '[{"topic":"dev.7.bank.public.events.common.accounts.entry.booked","key":{"base64":"AP8="},"value":"{\"account\":\"a\",\"n\":1}","headers":[["message-id","e-1"],["content-type","application/json"],["version","1.0"]]}]');
