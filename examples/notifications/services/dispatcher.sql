create table notifications (
  recipient text not null,
  number integer not null,
  text text not null,
  host integer not null,
  primary key (recipient, number)
);
