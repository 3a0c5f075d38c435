import { readFileSync } from 'node:fs';

/** What earlier releases wrote, and clusters still hold. Never edit a sample: a new version gets a new folder. */
export const sampleText = (name) => readFileSync(new URL(name, import.meta.url), 'utf8');

export const sample = (name) => JSON.parse(sampleText(name));
