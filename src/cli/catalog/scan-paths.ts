import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Directory } from '../../catalog/directory.ts';
import type { Catalog } from '../../catalog/model.ts';
import type { Problem } from '../../catalog/problems.ts';
import { TopicScanner } from '../../catalog/scan.ts';
import { formatCount, formatSize, MiB } from '../../core/units.ts';

const MAX_FILE_BYTES = 8 * MiB;
const MAX_PROBLEMS = 1000;
/** Other people's code, and what a build makes. Each is searched if it is named itself. */
const SKIPPED = new Set(['.git', '.millrace', '.terraform', '.venv', 'dist', 'node_modules', 'target']);

/** The faulty topic names in these files, and in the text files under these folders. */
export function scanPaths(catalog: Catalog, paths: readonly string[]): Problem[] {
  const scanner = new TopicScanner(new Directory(catalog));
  const problems: Problem[] = [];
  const note = (severity: Problem['severity'], code: string, file: string, message: string) => {
    problems.push({ severity, code, message, file, line: undefined, column: undefined });
  };
  const seen = new Set([resolve(catalog.file ?? '')]);

  const visit = (path: string): void => {
    if (seen.has(resolve(path)) || problems.length >= MAX_PROBLEMS) return;
    seen.add(resolve(path));
    try {
      const stats = statSync(path);
      if (stats.isDirectory()) {
        // Links are not followed: they lead in circles, or out of the project.
        const entries = readdirSync(path, { withFileTypes: true }).filter((entry) => !entry.isSymbolicLink());
        for (const { name } of entries) if (!SKIPPED.has(name)) visit(join(path, name));
      } else if (stats.size > MAX_FILE_BYTES) {
        note(
          'warning',
          'file-skipped',
          path,
          `This is larger than ${formatSize(MAX_FILE_BYTES)}, and was not searched.`,
        );
      } else if (stats.isFile()) {
        search(path);
      }
    } catch (error) {
      const { code, syscall } = error as NodeJS.ErrnoException;
      if (!syscall) throw error;
      const reason = code === 'ENOENT' ? 'There is no such file or folder' : `This cannot be read (${code})`;
      note('error', 'path-unreadable', path, `${reason}. Name another path.`);
    }
  };

  const search = (file: string): void => {
    const bytes = readFileSync(file);
    if (bytes.includes(0)) {
      if (paths.includes(file)) note('warning', 'file-skipped', file, 'This is not UTF-8 text, and was not searched.');
      return;
    }
    for (const problem of scanner.scan(new TextDecoder().decode(bytes), file)) {
      if (problems.push(problem) < MAX_PROBLEMS) continue;
      const message = `The search stopped here, after ${formatCount(MAX_PROBLEMS)} problems. Mend those, or name fewer paths.`;
      note('error', 'too-many-problems', file, message);
      return;
    }
  };

  for (const path of paths) visit(path);
  return problems;
}
