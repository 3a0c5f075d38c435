import { appendFileSync } from 'node:fs';
import type { Logger } from 'millrace';

/** Keeps the log of what runs in this process out of the story on the terminal. */
export function fileLogger(path: string): Logger {
  const at = (level: keyof Logger) => (fields: object, message: string) => {
    const line = { time: new Date(), level, message, ...fields };
    appendFileSync(path, `${JSON.stringify(line, (_, value) => (value instanceof Error ? value.stack : value))}\n`);
  };
  return { debug: () => {}, info: at('info'), warn: at('warn'), error: at('error') };
}
