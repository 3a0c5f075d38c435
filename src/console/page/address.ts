import { useEffect, useState } from 'preact/hooks';

export type Parameters = Readonly<Record<string, string | number | null | undefined>>;

/** All that a view shows is in its address, `#/view?key=value`, so that any of it can be sent to a colleague. */
export interface Address {
  readonly view: string;
  readonly given: Readonly<Record<string, string | undefined>>;
}

export function queryOf(parameters: Parameters): string {
  const pairs = Object.entries(parameters).flatMap(([key, value]) => (value ? [[key, String(value)]] : []));
  return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : '';
}

export function linkTo(view: string, parameters: Parameters = {}): string {
  return `#/${view}${queryOf(parameters)}`;
}

/** The present address, with some parameters changed. */
export function linkHere(changes: Parameters): string {
  const { view, given } = addressNow();
  return linkTo(view, { ...given, ...changes });
}

export function useAddress(): Address {
  const [address, setAddress] = useState(addressNow);
  useEffect(() => {
    const follow = (): void => setAddress(addressNow());
    addEventListener('hashchange', follow);
    follow();
    return () => removeEventListener('hashchange', follow);
  }, []);
  return address;
}

function addressNow(): Address {
  const [, view, query] = /^#?\/?([^?]*)(.*)$/.exec(location.hash) ?? [];
  return { view: view || 'map', given: Object.fromEntries(new URLSearchParams(query)) };
}
