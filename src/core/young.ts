// If a hundred of a literal's objects outlive one collection, as those of a batch do, V8 puts all later ones in the old
// generation. There each keeps what it refers to alive until a full collection. It keeps no such count for copies.

/** For an object that is made for each record, refers to its bytes, and may wait. */
export function young<Value extends object>(literal: Value): Value {
  return { ...literal };
}

/** The same for an array. */
export function youngArray<Items extends readonly unknown[]>(...items: Items): Items {
  return items;
}
